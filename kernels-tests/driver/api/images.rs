//! Images, samplers and pipes as host objects.

use super::*;
use crate::harness::{Buffer, Range, try_create};

fn image(
    device: &Device,
    (order, data_type): (u32, u32),
    kind: u32,
    [width, second, third]: [usize; 3],
    host: Option<(&[u8], [usize; 2])>,
) -> Result<Buffer, cl_int> {
    let format = cl_image_format { image_channel_order: order, image_channel_data_type: data_type };
    let (pixels, [image_row_pitch, image_slice_pitch]) =
        host.map_or((null_mut(), [0; 2]), |(pixels, pitches)| (void(pixels), pitches));
    let description = cl_image_desc {
        image_type: kind,
        image_width: width,
        image_height: second,
        image_depth: third,
        image_array_size: if kind == CL_MEM_OBJECT_IMAGE1D_ARRAY { second } else { third },
        image_row_pitch,
        image_slice_pitch,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: null_mut(),
    };
    let flags = if host.is_some() { CL_MEM_USE_HOST_PTR } else { 0 };
    try_create(|status| unsafe { clCreateImage(device.context, flags, &format, &description, pixels, status) })
        .map(Buffer)
}

fn read(device: &Device, image: &Buffer, origin: [usize; 3], region: [usize; 3], pixel_bytes: usize) -> Vec<u8> {
    let mut bytes = vec![0; region.iter().product::<usize>() * pixel_bytes];
    let (origin, region, to) = (origin.as_ptr(), region.as_ptr(), bytes.as_mut_ptr().cast());
    check(unsafe {
        clEnqueueReadImage(device.queue, image.0, CL_TRUE, origin, region, 0, 0, to, 0, null(), null_mut())
    });
    bytes
}

const BYTES: (u32, u32) = (CL_R, CL_UNSIGNED_INT8);

#[test]
fn pitches_are_honoured_by_the_host_and_by_kernels() {
    let (device, pixels) = (Device::open(), (0..=255).collect::<Vec<u8>>());
    for (kind, name, size, coordinates, expected) in [
        (CL_MEM_OBJECT_IMAGE2D, "image2d_t", [4, 3, 1], "(int2)(3, 2)", 23),
        (CL_MEM_OBJECT_IMAGE1D_ARRAY, "image1d_array_t", [4, 3, 1], "(int2)(3, 2)", 103),
        (CL_MEM_OBJECT_IMAGE2D_ARRAY, "image2d_array_t", [4, 3, 2], "(int4)(3, 2, 1, 0)", 73),
        (CL_MEM_OBJECT_IMAGE3D, "image3d_t", [4, 3, 2], "(int4)(3, 2, 1, 0)", 73),
    ] {
        let image = image(&device, BYTES, kind, size, Some((&pixels, [10, 50]))).unwrap();
        assert_eq!(read(&device, &image, size.map(|size| size - 1), [1; 3], 1), [expected]);
        let source = format!("kernel void k(global uint *p, {name} i) {{ *p = read_imageui(i, {coordinates}).x; }}");
        let (kernel, out) = (device.build(source, "").kernel("k"), device.buffer(&[0]));
        device.launch(kernel.buffer(0, &out).buffer(1, &image), &Range::new(&[1], &[]));
        assert_eq!(device.read::<u32>(&out), [expected.into()]);
    }
}

#[test]
fn fills_convert_the_colour() {
    let device = Device::open();
    let floats = [0.5f32, -2.0, 1.0, 0.25].map(f32::to_bits);
    let cases: [(_, [u32; 4], &[u8]); 6] = [
        ((CL_BGRA, CL_UNORM_INT8), floats, &[255, 0, 128, 64]),
        ((CL_RG, CL_SNORM_INT8), floats, &[64, 0x80]),
        ((CL_R, CL_HALF_FLOAT), floats, &[0, 0x38]),
        ((CL_R, CL_FLOAT), floats, &[0, 0, 0, 0x3F]),
        ((CL_RG, CL_UNSIGNED_INT8), [7, 300, 0, 0], &[7, 255]),
        ((CL_RG, CL_SIGNED_INT16), [-2i32 as u32, 70_000, 0, 0], &[0xFE, 0xFF, 0xFF, 0x7F]),
    ];
    for (format, color, expected) in cases {
        let image = image(&device, format, CL_MEM_OBJECT_IMAGE2D, [3, 2, 1], None).unwrap();
        let (origin, region) = ([1, 1, 0], [2, 1, 1]);
        check(unsafe {
            clEnqueueFillImage(
                device.queue,
                image.0,
                void(&color),
                origin.as_ptr(),
                region.as_ptr(),
                0,
                null(),
                null_mut(),
            )
        });
        assert_eq!(read(&device, &image, origin, region, expected.len()), expected.repeat(2), "{format:x?}");
    }
}

#[test]
fn bad_images_are_refused() {
    let device = Device::open();
    let refusal = |format, size, host| image(&device, format, CL_MEM_OBJECT_IMAGE2D, size, host).err().unwrap();
    assert_eq!(refusal((CL_RGB, CL_FLOAT), [1; 3], None), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
    assert_eq!(refusal(BYTES, [1 << 20, 1, 1], None), CL_INVALID_IMAGE_SIZE);
    assert_eq!(refusal(BYTES, [4, 1, 1], Some((&[0; 4], [3, 0]))), CL_INVALID_IMAGE_DESCRIPTOR);
    let kernel = device.build("kernel void k(image3d_t i) {}", "").kernel("k");
    for wrong in [image(&device, BYTES, CL_MEM_OBJECT_IMAGE2D, [1; 3], None).unwrap(), device.buffer(&[0])] {
        assert_eq!(unsafe { clSetKernelArg(kernel.0, 0, 8, void(&wrong.0)) }, CL_INVALID_MEM_OBJECT);
    }
}

#[test]
fn samplers_reach_kernels() {
    let (device, pixels) = (Device::open(), [10f32, 20.0, 30.0, 40.0]);
    let image = image(
        &device,
        (CL_R, CL_FLOAT),
        CL_MEM_OBJECT_IMAGE1D,
        [4, 1, 1],
        Some((bytemuck::cast_slice(&pixels), [0; 2])),
    )
    .unwrap();
    let source = "kernel void k(global float *p, image1d_t i, sampler_t s) { *p = read_imagef(i, s, 1.25f).x; }";
    let (kernel, out) = (device.build(source, "").kernel("k"), device.buffer(&[0]));
    for (is_normalized, addressing, filter, expected) in [
        (CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST, 20.0),
        (CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_LINEAR, 17.5),
        (CL_TRUE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, 0.0),
        (CL_TRUE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, 40.0),
        (CL_TRUE, CL_ADDRESS_REPEAT, CL_FILTER_LINEAR, 15.0),
        (CL_TRUE, CL_ADDRESS_MIRRORED_REPEAT, CL_FILTER_LINEAR, 35.0),
    ] {
        let sampler =
            create(|status| unsafe { clCreateSampler(device.context, is_normalized, addressing, filter, status) });
        device.launch(kernel.buffer(0, &out).buffer(1, &image).value(2, &sampler), &Range::new(&[1], &[]));
        check(unsafe { clReleaseSampler(sampler) });
        assert_eq!(device.read::<f32>(&out), [expected]);
    }
}

#[test]
fn a_pipe_carries_as_many_packets_as_it_holds() {
    let device = Device::open();
    let source = "kernel void put(write_only pipe int p) { for (int i = 1; i <= 5; i++) write_pipe(p, &i); }
                  kernel void get(read_only pipe int p, global int *out) { while (!read_pipe(p, out)) out++; }";
    let (program, out) = (device.build(source, "-cl-std=CL3.0"), device.buffer(&[0; 5]));
    let pipe = Buffer(create(|status| unsafe { clCreatePipe(device.context, 0, 4, 3, null(), status) }));
    device.launch(program.kernel("put").buffer(0, &pipe), &Range::new(&[1], &[]));
    device.launch(program.kernel("get").buffer(0, &pipe).buffer(1, &out), &Range::new(&[1], &[]));
    assert_eq!(device.read::<i32>(&out), [1, 2, 3, 0, 0]);
}
