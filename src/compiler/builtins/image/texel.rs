//! Reads and writes of single texels. Nothing outside an image is ever touched.

use super::{Image, format};
use crate::compiler::builtins::expr::{Expr, if_else, if_then, literal};
use crate::compiler::builtins::library::outlined;
use crate::compiler::builtins::types::Number;
use crate::compiler::ir::{Access, Space};

const TEXELS: Access = Access::plain(Space::Global);

/// For each size of texel, the type and the number of the pieces in which it is moved.
const PIECES: [(Number, usize); 5] =
    [(Number::UINT, 1), (Number::UINT, 4), (Number::UINT, 2), (Number::USHORT, 1), (Number::UCHAR, 1)];

fn by_size<const N: usize>(
    bytes: Expr,
    sizes: &[(Number, usize)],
    case: &impl Fn(Number, usize) -> [Expr; N],
) -> [Expr; N] {
    let (piece, count) = sizes[0];
    if sizes.len() == 1 {
        return case(piece, count);
    }
    let fits = bytes.eq(i64::from(piece.bytes()) * count as i64);
    if_else(fits, || case(piece, count), || by_size(bytes, &sizes[1..], case))
}

pub fn is_within(index: Expr, size: Expr) -> Expr {
    index.unsigned().lt(size)
}

/// The colour's bits. Outside the image it is the border's, which is that of a texel of zeros.
pub fn read(image: Image, [x, y, z]: [Expr; 3], is_inside: Expr, one: Expr) -> [Expr; 4] {
    outlined("read_texel", [image.0, x, y, z, is_inside, one], |[image, x, y, z, is_inside, one]| {
        let (format, zero) = (Image(image).format(), literal(Number::UINT, 0));
        let bytes = format::texel_bytes(format);
        let address = Image(image).address(x, bytes, [y, z]);
        let load = |piece: Number, count: usize| {
            let word = |at: usize| address.load(piece, TEXELS.at(4 * at as i32)).to(Number::UINT);
            std::array::from_fn(|at| if at < count { word(at) } else { zero })
        };
        format::decode(format, if_else(is_inside, || by_size(bytes, &PIECES, &load), || [zero; 4]), one)
    })
}

/// A write outside the image is dropped, as on a GPU.
pub fn write(image: Image, [x, y, z]: [Expr; 3], [r, g, b, a]: [Expr; 4]) {
    outlined("write_texel", [image.0, x, y, z, r, g, b, a], |[image, x, y, z, color @ ..]| {
        let image = Image(image);
        let (words, bytes) = (format::encode(image.format(), color), format::texel_bytes(image.format()));
        let address = image.address(x, bytes, [y, z]);
        if_then(is_within(x, image.size(0)) & is_within(y, image.size(1)) & is_within(z, image.size(2)), || {
            by_size(bytes, &PIECES, &|piece, count| {
                (0..count).for_each(|at| address.store(words[at].to(piece), TEXELS.at(4 * at as i32)));
                []
            });
        });
        []
    });
}

/// The last byte of a row at which an element of a block may start.
fn last_column(image: Image, element: Number) -> Expr {
    image.size(0) * format::texel_bytes(image.format()) - i64::from(element.bytes())
}

/// Reads raw bytes for `cl_intel_subgroups`, from the nearest place within a 2D image.
pub fn read_block(image: Expr, column: Expr, row: Expr, element: Number) -> Expr {
    let image = Image(image);
    let (last, row) = (last_column(image, element), row.clamp(0, image.size(1) - 1));
    let address = image.address(column.clamp(0, last), row.like(1), [row, row.like(0)]);
    if_else(last.ge(0), || [address.load(element, TEXELS)], || [literal(element, 0)])[0]
}

pub fn write_block(image: Expr, column: Expr, row: Expr, value: Expr) {
    let image = Image(image);
    let fits = column.ge(0) & column.le(last_column(image, value.number)) & is_within(row, image.size(1));
    if_then(fits, || image.address(column, row.like(1), [row, row.like(0)]).store(value, TEXELS));
}
