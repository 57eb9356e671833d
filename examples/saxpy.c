// y = 2x + y, in C.
//
//   cc examples/saxpy.c -lOpenCL -o saxpy && cranecl run -- ./saxpy

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 1000 };

static const char *source = "kernel void saxpy(float a, global const float *x, global float *y) {"
                            "    size_t i = get_global_id(0);"
                            "    y[i] += a * x[i];"
                            "}";

static void check(cl_int status) {
    if (status != CL_SUCCESS) {
        fprintf(stderr, "OpenCL error %d; with CraneCL, CRANECL_LOG=1 says why\n", status);
        exit(1);
    }
}

int main(void) {
    float a = 2, x[COUNT], y[COUNT];
    for (int i = 0; i < COUNT; i++)
        x[i] = i, y[i] = 1;

    cl_platform_id platform;
    cl_device_id device;
    cl_int status;
    char name[256];
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    check(status);

    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check(status);
    check(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "saxpy", &status);
    check(status);

    cl_mem xs = clCreateBuffer(context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, sizeof x, x, &status);
    check(status);
    cl_mem ys = clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, sizeof y, y, &status);
    check(status);
    check(clSetKernelArg(kernel, 0, sizeof a, &a));
    check(clSetKernelArg(kernel, 1, sizeof xs, &xs));
    check(clSetKernelArg(kernel, 2, sizeof ys, &ys));
    size_t count = COUNT;
    check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &count, NULL, 0, NULL, NULL));
    check(clEnqueueReadBuffer(queue, ys, CL_TRUE, 0, sizeof y, y, 0, NULL, NULL));

    double sum = 0;
    for (int i = 0; i < COUNT; i++)
        sum += y[i];
    printf("%s: the sum is %.0f\n", name, sum);

    clReleaseMemObject(xs);
    clReleaseMemObject(ys);
    clReleaseKernel(kernel);
    clReleaseProgram(program);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}
