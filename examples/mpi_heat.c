/* Heat spreading over a plate, whose rows are split among MPI ranks. Each rank steps its rows with an OpenCL
 * kernel, and trades its edge rows with its neighbours. Rank 0 checks the whole plate against a plain loop.
 *
 *   mpicc -O2 examples/mpi_heat.c -lOpenCL -o mpi_heat
 *   mpirun -np 2 --bind-to core ./mpi_heat [size [steps]]
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static const char *source =
    "kernel void heat(global double *next, global const double *now, int width) {\n"
    "    size_t at = get_global_id(1) * width + get_global_id(0);\n"
    "    next[at] = 0.25 * ((now[at - 1] + now[at + 1]) + (now[at - width] + now[at + width]));\n"
    "}\n";

static void require(int holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "failed: %s\n", what);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

#define CL(call) require((call) == CL_SUCCESS, #call)

/* The plate has `size` rows and columns, inside a border that keeps its first temperature. */
static void fill_rows(double *rows, int first, int count, int size)
{
    for (int y = 0; y < count; y++)
        for (int x = 0; x < size + 2; x++)
            rows[y * (size + 2) + x] = x == 0 ? 100 : (x * 7 + (first + y) * 13) % 32;
}

static int first_row(int rank, int ranks, int size) { return (int)((long)size * rank / ranks); }

/* Counts the cells that differ from a plain loop's. The sums are the same, so the bits must be too. */
static long count_wrong(const double *computed, int size, int steps)
{
    int width = size + 2;
    double *plates[2];
    for (int i = 0; i < 2; i++) {
        require(!!(plates[i] = malloc(sizeof(double) * width * width)), "malloc");
        fill_rows(plates[i], 0, width, size);
    }
    for (int step = 0; step < steps; step++) {
        const double *now = plates[step % 2];
        for (int y = 1; y <= size; y++)
            for (int at = y * width + 1; at <= y * width + size; at++)
                plates[1 - step % 2][at] = 0.25 * ((now[at - 1] + now[at + 1]) + (now[at - width] + now[at + width]));
    }
    long wrong = 0;
    for (int at = 0; at < size * width; at++)
        wrong += computed[at] != plates[steps % 2][width + at];
    free(plates[0]), free(plates[1]);
    return wrong;
}

/* Gathers every rank's rows on rank 0, which checks them. */
static void check_plate(const double *own_rows, int rank, int ranks, int size, int steps)
{
    int width = size + 2, counts[ranks], starts[ranks];
    for (int i = 0; i < ranks; i++) {
        starts[i] = first_row(i, ranks, size) * width;
        counts[i] = first_row(i + 1, ranks, size) * width - starts[i];
    }
    double *plate = rank == 0 ? malloc(sizeof(double) * size * width) : NULL;
    require(rank != 0 || plate, "malloc");
    MPI_Gatherv(own_rows, counts[rank], MPI_DOUBLE, plate, counts, starts, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        require(count_wrong(plate, size, steps) == 0, "the plate equals a plain loop's");
        puts("ok");
    }
    free(plate);
}

int main(int argc, char **argv)
{
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int size = argc > 1 ? atoi(argv[1]) : 1000, steps = argc > 2 ? atoi(argv[2]) : 200, width = size + 2;
    require(size >= ranks && size <= 40000 && steps > 0, "the size is from the number of ranks to 40000, with steps");
    int first = first_row(rank, ranks, size), rows = first_row(rank + 1, ranks, size) - first;
    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL, below = rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL;

    cl_platform_id platform;
    cl_device_id device;
    cl_uint threads;
    char name[256];
    CL(clGetPlatformIDs(1, &platform, NULL));
    CL(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, NULL));
    CL(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL));
    CL(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof threads, &threads, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    CL(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "heat", NULL);
    CL(clSetKernelArg(kernel, 2, sizeof width, &width));

    /* Fine-grained SVM lets MPI send from and receive into the kernel's own memory. */
    double *plates[2];
    for (int i = 0; i < 2; i++) {
        plates[i] = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, sizeof(double) * (rows + 2) * width, 0);
        require(!!plates[i], "clSVMAlloc");
        fill_rows(plates[i], first, rows + 2, size);
    }
    double start = MPI_Wtime();
    for (int step = 0; step < steps; step++) {
        double *next = plates[1 - step % 2];
        CL(clSetKernelArgSVMPointer(kernel, 0, next));
        CL(clSetKernelArgSVMPointer(kernel, 1, plates[step % 2]));
        CL(clEnqueueNDRangeKernel(queue, kernel, 2, (size_t[]){1, 1}, (size_t[]){size, rows}, NULL, 0, NULL, NULL));
        CL(clFinish(queue));
        MPI_Sendrecv(next + width, width, MPI_DOUBLE, above, 0, next + (rows + 1) * width, width, MPI_DOUBLE, below, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(next + rows * width, width, MPI_DOUBLE, below, 1, next, width, MPI_DOUBLE, above, 1,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    printf("rank %d: %s, threads: %u, rows: %d, %.2f billion cells a second\n", rank, name, threads, rows,
           1e-9 * size * rows * steps / (MPI_Wtime() - start));
    check_plate(plates[steps % 2] + width, rank, ranks, size, steps);

    clSVMFree(context, plates[0]), clSVMFree(context, plates[1]);
    CL(clReleaseKernel(kernel));
    CL(clReleaseProgram(program));
    CL(clReleaseCommandQueue(queue));
    CL(clReleaseContext(context));
    return MPI_Finalize();
}
