//! Image reads and writes in kernels, and pipes.

use std::ptr::{null, null_mut};

use cl_sys::*;

use super::Random;
use crate::harness::{Buffer, Device, Range, check, create, for_each_generator};

/// The size has one entry for each dimension, and is followed by the number of layers if `kind` has them.
fn image(device: &Device, kind: u32, [order, channel_type]: [u32; 2], size: [usize; 3], bytes: &[u8]) -> Buffer {
    let format = cl_image_format { image_channel_order: order, image_channel_data_type: channel_type };
    // SAFETY: zeros are a valid descriptor, and the callers give a whole image's bytes, which are only read.
    Buffer(unsafe {
        let [image_width, image_height, image_depth] = size;
        let image_array_size = image_depth;
        let shape = cl_image_desc {
            image_type: kind,
            image_width,
            image_height,
            image_depth,
            image_array_size,
            ..std::mem::zeroed()
        };
        let from = bytes.as_ptr().cast_mut().cast();
        create(|status| clCreateImage(device.context, CL_MEM_COPY_HOST_PTR, &format, &shape, from, status))
    })
}

fn first_texel(device: &Device, image: &Buffer, bytes: usize) -> Vec<u8> {
    let mut texel = vec![0u8; bytes];
    let (origin, region, to) = ([0; 3].as_ptr(), [1; 3].as_ptr(), texel.as_mut_ptr().cast());
    // SAFETY: the read blocks, and there is room for one texel.
    check(unsafe {
        clEnqueueReadImage(device.queue, image.0, CL_TRUE, origin, region, 0, 0, to, 0, null(), null_mut())
    });
    texel
}

#[test]
fn formats_store_and_give_back_their_channels() {
    const COLOR: [f32; 4] = [1.0, 0.2, -40000.0, 0.6];
    /// A format, the suffix of its functions, its bytes once written, and what is read back.
    type Case<'a> = ([u32; 2], &'a str, &'a [u8], [f32; 4]);
    let cases: [Case; 12] = [
        ([CL_RGBA, CL_UNORM_INT8], "f", &[255, 51, 0, 153], [1.0, 0.2, 0.0, 0.6]),
        ([CL_BGRA, CL_UNORM_INT8], "f", &[0, 51, 255, 153], [1.0, 0.2, 0.0, 0.6]),
        ([CL_ARGB, CL_SNORM_INT8], "f", &[76, 127, 25, 128], [1.0, 25.0 / 127.0, -1.0, 76.0 / 127.0]),
        ([CL_RG, CL_UNORM_INT16], "f", &[255, 255, 51, 51], [1.0, 0.2, 0.0, 1.0]),
        ([CL_RGBA, CL_HALF_FLOAT], "f", &[0, 60, 102, 50, 226, 248, 205, 56], [1.0, 0.19995117, -40000.0, 0.60009766]),
        ([CL_A, CL_FLOAT], "f", &0.6f32.to_le_bytes(), [0.0, 0.0, 0.0, 0.6]),
        ([CL_INTENSITY, CL_UNORM_INT8], "f", &[255], [1.0; 4]),
        ([CL_RGB, CL_UNORM_SHORT_565], "f", &[0xa0, 0xf9], [1.0, 13.0 / 63.0, 0.0, 1.0]),
        ([CL_RGBA, CL_SIGNED_INT16], "i", &[1, 0, 0, 0, 0, 128, 0, 0], [1.0, 0.0, -32768.0, 0.0]),
        ([CL_R, CL_SIGNED_INT32], "i", &[1, 0, 0, 0], [1.0, 0.0, 0.0, 1.0]),
        ([CL_RGBA, CL_UNSIGNED_INT8], "ui", &[1, 0, 255, 0], [1.0, 0.0, 255.0, 0.0]),
        ([CL_RGBA, CL_FLOAT], "f", bytemuck::cast_slice(&COLOR), COLOR),
    ];
    for_each_generator(|| {
        let device = Device::open();
        for (format, suffix, bytes, read) in cases {
            let written = match suffix {
                "f" => "*p",
                "i" => "convert_int4(*p)",
                _ => "as_uint4(convert_int4(*p))",
            };
            let source = format!(
                "kernel void k(global float4 *p, read_write image2d_t image) {{
                    write_image{suffix}(image, (int2)(0, 0), {written});
                    write_image{suffix}(image, (int2)(1, -1), 0);
                    atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
                    *p = convert_float4(read_image{suffix}(image, (int2)(0, 0)));
                }}"
            );
            let (image, color) =
                (image(&device, CL_MEM_OBJECT_IMAGE2D, format, [1; 3], &[7; 16]), device.buffer(&COLOR));
            let kernel = device.build(source, "-cl-std=CL3.0").kernel("k");
            device.launch(kernel.buffer(0, &color).buffer(1, &image), &Range::new(&[1], &[]));
            assert_eq!(first_texel(&device, &image, bytes.len()), bytes, "{format:x?}");
            let got: Vec<f32> = device.read(&color);
            assert!(got.iter().zip(read).all(|(got, read)| (got - read).abs() < 2e-7), "{format:x?} gave {got:?}");
        }
    });
}

#[test]
fn srgb_is_read_as_linear_but_for_alpha() {
    let device = Device::open();
    let image = image(&device, CL_MEM_OBJECT_IMAGE2D, [CL_sBGRA, CL_UNORM_INT8], [1; 3], &[255, 188, 5, 51]);
    let source = "kernel void k(global float4 *p, image2d_t image) { *p = read_imagef(image, (int2)0); }";
    let color = device.buffer(&[0f32; 4]);
    device.launch(device.build(source, "").kernel("k").buffer(0, &color).buffer(1, &image), &Range::new(&[1], &[]));
    let got: Vec<f32> = device.read(&color);
    assert!(got.iter().zip([0.0015176, 0.5028865, 1.0, 0.2]).all(|(got, want)| (got - want).abs() < 1e-6), "{got:?}");
}

/// The texels that a normalised coordinate draws on along one axis, with their weights. The border is left out.
fn taps(s: f32, size: usize, addressing: &str, filter: &str) -> Vec<(usize, f32)> {
    let (u, size) = (s * size as f32, size as i32);
    let (first, share) = ((u - 0.5).floor() as i32, (u - 0.5).rem_euclid(1.0));
    let taps =
        if filter == "LINEAR" { vec![(first, 1.0 - share), (first + 1, share)] } else { vec![(u.floor() as i32, 1.0)] };
    let place = |index: i32| match addressing {
        "CLAMP" => (0..size).contains(&index).then_some(index),
        "CLAMP_TO_EDGE" => Some(index.clamp(0, size - 1)),
        "REPEAT" => Some(index.rem_euclid(size)),
        _ => Some(index.rem_euclid(2 * size).min((-1 - index).rem_euclid(2 * size))),
    };
    taps.into_iter().filter_map(|(index, weight)| Some((place(index)? as usize, weight))).collect()
}

#[test]
fn samplers_address_and_filter_in_every_mode() {
    const SIZE: [usize; 3] = [5, 4, 3];
    for_each_generator(|| {
        let (device, mut random) = (Device::open(), Random(6));
        let texels: Vec<f32> = (0..SIZE.iter().product()).map(|_: usize| random.real() as f32).collect();
        let places: Vec<[f32; 4]> = (0..200).map(|_| [(); 4].map(|()| 0.5 + 1.7 * random.real() as f32)).collect();
        for (ty, kind) in [("image3d_t", CL_MEM_OBJECT_IMAGE3D), ("image2d_array_t", CL_MEM_OBJECT_IMAGE2D_ARRAY)] {
            let image = image(&device, kind, [CL_R, CL_FLOAT], SIZE, bytemuck::cast_slice(&texels));
            let modes = ["CLAMP", "CLAMP_TO_EDGE", "REPEAT", "MIRRORED_REPEAT"];
            for (addressing, filter) in modes.into_iter().flat_map(|mode| [(mode, "NEAREST"), (mode, "LINEAR")]) {
                let source = format!(
                    "constant sampler_t s = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_{addressing} | CLK_FILTER_{filter};
                    kernel void k(global float4 *p, {ty} image) {{ p += get_global_id(0); *p = read_imagef(image, s, *p); }}"
                );
                let (kernel, buffer) = (device.build(source, "").kernel("k"), device.buffer(&places));
                device.launch(kernel.buffer(0, &buffer).buffer(1, &image), &Range::new(&[places.len()], &[]));
                for (place, got) in places.iter().zip(device.read::<[f32; 4]>(&buffer)) {
                    let [xs, ys, mut zs] = [0, 1, 2].map(|axis| taps(place[axis], SIZE[axis], addressing, filter));
                    if kind == CL_MEM_OBJECT_IMAGE2D_ARRAY {
                        zs = vec![((place[2].round() as usize).min(SIZE[2] - 1), 1.0)];
                    }
                    let sum = |taps: &[(usize, f32)], at: &dyn Fn(usize) -> f32| {
                        taps.iter().map(|tap| tap.1 * at(tap.0)).sum()
                    };
                    let want: f32 =
                        sum(&zs, &|z| sum(&ys, &|y| sum(&xs, &|x| texels[(z * SIZE[1] + y) * SIZE[0] + x])));
                    assert!(
                        (got[0] - want).abs() < 1e-5,
                        "{ty} {addressing} {filter} at {place:?}: {got:?}, not {want}"
                    );
                }
            }
        }
    });
}

#[test]
fn a_pipe_passes_each_packet_once_and_refuses_when_full_or_empty() {
    let source = "
        kernel void fill(global int *p, write_only pipe int out) {
            int i = get_global_id(0);
            reserve_id_t id = work_group_reserve_write_pipe(out, get_local_size(0));
            p[i] = is_valid_reserve_id(id) ? write_pipe(out, id, get_local_id(0), &i) : -1;
            work_group_commit_write_pipe(out, id);
        }
        kernel void drain(global int *p, read_only pipe int in) {
            int packet;
            p[get_global_id(0)] = read_pipe(in, &packet) == 0 ? packet : -1;
        }";
    for_each_generator(|| {
        let device = Device::open();
        let program = device.build(source, "-cl-std=CL3.0");
        // SAFETY: the context is live.
        let pipe = Buffer(create(|status| unsafe { clCreatePipe(device.context, 0, 4, 70, null(), status) }));
        let run = |name: &str| {
            let results = device.buffer(&[0; 100]);
            device.launch(program.kernel(name).buffer(0, &results).buffer(1, &pipe), &Range::new(&[100], &[20]));
            device.read::<i32>(&results)
        };
        // The second round wraps past the end of the ring.
        for _ in 0..2 {
            let written: Vec<i32> =
                (0..).zip(run("fill")).filter(|(_, status)| *status == 0).map(|(id, _)| id).collect();
            let mut read: Vec<i32> = run("drain").into_iter().filter(|&packet| packet >= 0).collect();
            read.sort_unstable();
            assert_eq!((written.len(), read), (60, written));
        }
    });
}
