// Adds up a vector in local memory, with Khronos's C++ bindings.
//
//   c++ examples/reduce.cpp -lOpenCL -o reduce && cranecl run -- ./reduce

#define CL_HPP_TARGET_OPENCL_VERSION 300
#define CL_HPP_ENABLE_EXCEPTIONS
#include <CL/opencl.hpp>
#include <iostream>
#include <numeric>
#include <vector>

const char *source = R"(
kernel void reduce(global const int *in, global int *total, local int *sums) {
    int id = get_local_id(0);
    sums[id] = in[get_global_id(0)];
    for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (id < step)
            sums[id] += sums[id + step];
    }
    if (id == 0)
        atomic_add(total, sums[0]);
})";

int main() {
    const int group = 256;
    std::vector<int> numbers(16 * group), total{0};
    std::iota(numbers.begin(), numbers.end(), 1);

    cl::KernelFunctor<cl::Buffer, cl::Buffer, cl::LocalSpaceArg> reduce(cl::Program(source, true), "reduce");
    cl::Buffer in(numbers.begin(), numbers.end(), true), out(total.begin(), total.end(), false);
    reduce(cl::EnqueueArgs(cl::NDRange(numbers.size()), cl::NDRange(group)), in, out, cl::Local(group * sizeof(int)));
    cl::copy(out, total.begin(), total.end());
    std::cout << cl::Platform::getDefault().getInfo<CL_PLATFORM_NAME>() << ": the sum is " << total[0] << '\n';
}
