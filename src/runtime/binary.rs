//! Program binaries: the portable input of each unit, in the container that `docs/runtime.md` describes.
//!
//! Users store these, so every later release must read every earlier version.

use opencl_sys::{
    CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT, CL_PROGRAM_BINARY_TYPE_EXECUTABLE, CL_PROGRAM_BINARY_TYPE_LIBRARY,
    cl_program_binary_type,
};

use super::unit::{Input, Unit};
use super::{Result, bail, ensure, error};

const MAGIC: &[u8; 8] = b"CraneCL\0";
const VERSION: u32 = 1;
const SOURCE: u32 = 1;
const SPIRV: u32 = 2;

#[derive(Clone, Default)]
pub struct Binary {
    pub kind: cl_program_binary_type,
    pub units: Vec<Unit>,
}

impl Binary {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut body = [self.kind.to_le_bytes(), (self.units.len() as u32).to_le_bytes()].concat();
        for unit in &self.units {
            let (language, constants) = match &unit.input {
                Input::Spirv(_, constants) => (SPIRV, constants.as_slice()),
                Input::Portable(_) => (SOURCE, [].as_slice()),
            };
            body.extend(language.to_le_bytes());
            for field in [unit.options.as_bytes(), unit.input.bytes()] {
                body.extend((field.len() as u64).to_le_bytes());
                body.extend(field);
            }
            body.extend((constants.len() as u32).to_le_bytes());
            for (id, bits) in constants {
                body.extend(id.to_le_bytes());
                body.extend(bits.to_le_bytes());
            }
        }
        [MAGIC.as_slice(), &VERSION.to_le_bytes(), &crc32fast::hash(&body).to_le_bytes(), &body].concat()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Binary> {
        let rest =
            bytes.strip_prefix(MAGIC).ok_or_else(|| error!(CL_INVALID_BINARY, "not a CraneCL program binary"))?;
        let mut reader = Reader(rest);
        let version = reader.u32()?;
        ensure!(
            version == VERSION,
            CL_INVALID_BINARY,
            "the binary's format is {version}; this release reads {VERSION}"
        );
        let checksum = reader.u32()?;
        ensure!(checksum == crc32fast::hash(reader.0), CL_INVALID_BINARY, "the binary is damaged: wrong checksum");
        let kind = reader.u32()?;
        let kinds =
            [CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT, CL_PROGRAM_BINARY_TYPE_LIBRARY, CL_PROGRAM_BINARY_TYPE_EXECUTABLE];
        ensure!(kinds.contains(&kind), CL_INVALID_BINARY, "the binary has the unknown type {kind}");
        let units = (0..reader.u32()?).map(|_| reader.unit()).collect::<Result<_>>()?;
        ensure!(reader.0.is_empty(), CL_INVALID_BINARY, "the binary has bytes after its last unit");
        Ok(Binary { kind, units })
    }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(|| error!(CL_INVALID_BINARY, "the binary is cut short"))
    }

    fn number(&mut self, size: usize) -> Result<u64> {
        Ok(self.take(size)?.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    fn u32(&mut self) -> Result<u32> {
        Ok(self.number(4)? as u32)
    }

    fn field(&mut self) -> Result<&'a [u8]> {
        let size = self.number(8)?;
        self.take(size as usize)
    }

    fn unit(&mut self) -> Result<Unit> {
        let (language, options, bytes) = (self.u32()?, self.field()?, self.field()?);
        let constants = (0..self.u32()?).map(|_| Ok((self.u32()?, self.number(8)?))).collect::<Result<_>>()?;
        let input = match language {
            SOURCE => Input::Portable(bytes.into()),
            SPIRV => Input::Spirv(bytes.into(), constants),
            _ => bail!(CL_INVALID_BINARY, "the binary has a unit in the unknown language {language}"),
        };
        Ok(Unit::new(input, String::from_utf8_lossy(options).into()))
    }
}
