"""Transposes a matrix with PyOpenCL.

pip install pyopencl . && python examples/transpose.py
"""

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array

SOURCE = """
kernel void transpose(global const float *in, global float *out) {
    size_t x = get_global_id(0), y = get_global_id(1);
    out[x * get_global_size(1) + y] = in[y * get_global_size(0) + x];
}
"""

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
transpose = cl.Program(context, SOURCE).build().transpose

matrix = np.arange(300 * 200, dtype=np.float32).reshape(300, 200)
given, result = cl_array.to_device(queue, matrix), cl_array.empty(queue, (200, 300), np.float32)
transpose(queue, (200, 300), None, given.data, result.data)
print(f"{queue.device.platform.name}: the transpose is {'right' if (result.get() == matrix.T).all() else 'wrong'}")
