// Times SYCL reductions and oneDPL's sort and scan on the default device, small and large.
// Prints the platform's name, then a line for each: name, first call in ms, median of later calls in ms.
// docs/sycl.md says how to build and run it.
#include <oneapi/dpl/execution>
#include <oneapi/dpl/algorithm>
#include <oneapi/dpl/numeric>

#include <sycl/sycl.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <random>
#include <string>
#include <vector>

using Clock = std::chrono::steady_clock;
static std::vector<std::string> wanted;
static int wrong = 0;

static double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

// `prepare` and `is_right` are not timed.
template <class Prepare, class Run, class Check>
static void measure(std::string name, size_t n, Prepare prepare, Run run, Check is_right) {
  name += "_" + std::to_string(n);
  auto matches = [&](const std::string &word) { return name.find(word) != name.npos; };
  if (!wanted.empty() && std::none_of(wanted.begin(), wanted.end(), matches)) return;
  auto once = [&] {
    prepare();
    auto start = Clock::now();
    run();
    return milliseconds_since(start);
  };
  double first = once();
  bool right = is_right();
  std::vector<double> times;
  for (auto start = Clock::now(); times.size() < 4 || milliseconds_since(start) < 400;) times.push_back(once());
  right = right && is_right();
  times.erase(times.begin(), times.begin() + times.size() / 2);
  std::sort(times.begin(), times.end());
  std::printf("%s %.3f %.4f%s\n", name.c_str(), first, times[times.size() / 2], right ? "" : " WRONG");
  std::fflush(stdout);
  wrong += !right;
}

static void measure_all(sycl::queue &q, size_t n) {
  std::vector<int> host(n), sorted, sums(n);
  std::generate(host.begin(), host.end(), [random = std::mt19937(1)]() mutable { return int(random() % 201) - 100; });
  int *in = sycl::malloc_shared<int>(n, q), *out = sycl::malloc_shared<int>(n, q), *r = sycl::malloc_shared<int>(3, q);
  std::copy(host.begin(), host.end(), in);
  std::partial_sum(host.begin(), host.end(), sums.begin());
  auto [low, high] = std::minmax_element(host.begin(), host.end());
  int least = *low, greatest = *high;
  auto reset = [&] { r[0] = 0, r[1] = INT32_MAX, r[2] = INT32_MIN; };
  auto has_sum = [&] { return r[0] == sums.back(); };
  auto policy = dpl::execution::make_device_policy(q);

  measure("reduce_range", n, reset, [&] {
    q.parallel_for(sycl::range<1>(n), sycl::reduction(r, sycl::plus<>()), [=](sycl::id<1> i, auto &sum) {
      sum += in[i];
    }).wait();
  }, has_sum);
  measure("reduce_three", n, reset, [&] {
    q.parallel_for(sycl::range<1>(n), sycl::reduction(r, sycl::plus<>()), sycl::reduction(r + 1, sycl::minimum<>()),
                   sycl::reduction(r + 2, sycl::maximum<>()), [=](sycl::id<1> i, auto &sum, auto &min, auto &max) {
      sum += in[i], min.combine(in[i]), max.combine(in[i]);
    }).wait();
  }, [&] { return has_sum() && r[1] == least && r[2] == greatest; });
  measure("reduce_nd_range", n, reset, [&] {
    q.parallel_for(sycl::nd_range<1>(n, 256), sycl::reduction(r, sycl::plus<>()), [=](sycl::nd_item<1> i, auto &sum) {
      sum += in[i.get_global_id(0)];
    }).wait();
  }, has_sum);
  measure("dpl_reduce", n, reset, [&] { r[0] = dpl::reduce(policy, in, in + n); }, has_sum);
  measure("dpl_scan", n, [] {}, [&] { dpl::inclusive_scan(policy, in, in + n, out); },
          [&] { return std::equal(sums.begin(), sums.end(), out); });

  std::generate(host.begin(), host.end(), std::mt19937(2));
  sorted = host;
  std::sort(sorted.begin(), sorted.end());
  auto shuffle = [&] { std::copy(host.begin(), host.end(), out); };
  auto is_sorted = [&] { return std::equal(sorted.begin(), sorted.end(), out); };
  measure("dpl_radix_sort", n, shuffle, [&] { dpl::sort(policy, out, out + n); }, is_sorted);
  measure("dpl_merge_sort", n, shuffle, [&] { dpl::sort(policy, out, out + n, [](int a, int b) { return a < b; }); },
          is_sorted);
  for (int *memory : {in, out, r}) sycl::free(memory, q);
}

// Arguments select the lines whose names hold one of them.
int main(int argc, char **argv) {
  wanted.assign(argv + 1, argv + argc);
  sycl::queue q;
  std::puts(q.get_device().get_platform().get_info<sycl::info::platform::name>().c_str());
  for (size_t n : {size_t(1) << 12, size_t(1) << 22}) measure_all(q, n);
  return wrong != 0;
}
