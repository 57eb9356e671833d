// The dot product of two vectors in shared memory, with a SYCL reduction. docs/sycl.md says how to get DPC++.
//
//   icpx -fsycl examples/dot_sycl.cpp -o dot && cranecl run -- ./dot

#include <iostream>
#include <sycl/sycl.hpp>

int main() {
    const size_t count = 1000000;
    sycl::queue queue{sycl::property::queue::in_order()};
    long *x = sycl::malloc_shared<long>(count, queue), *y = sycl::malloc_shared<long>(count, queue);
    long *total = sycl::malloc_shared<long>(1, queue);
    *total = 0;

    queue.parallel_for(count, [=](size_t i) {
        x[i] = i + 1;
        y[i] = 2;
    });
    queue.parallel_for(sycl::range(count), sycl::reduction(total, sycl::plus<>()),
                       [=](sycl::id<1> i, auto &sum) { sum += x[i] * y[i]; });
    queue.wait();

    auto platform = queue.get_device().get_platform().get_info<sycl::info::platform::name>();
    std::cout << platform << ": the product is " << *total << '\n';
    for (long *memory : {x, y, total})
        sycl::free(memory, queue);
}
