//! Facts about the host, read from Linux when first asked for.

use std::fs::read_to_string;
use std::path::Path;
use std::sync::LazyLock;

/// Physical memory in bytes, or the limit of the process's cgroup if that is lower.
pub fn memory_size() -> u64 {
    static SIZE: LazyLock<u64> = LazyLock::new(|| {
        // SAFETY: `sysconf` has no preconditions.
        let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
        cgroup_memory_limit().unwrap_or(u64::MAX).min(pages as u64 * page_size() as u64)
    });
    *SIZE
}

fn cgroup_memory_limit() -> Option<u64> {
    let groups = read_to_string("/proc/self/cgroup").ok()?;
    let (root, file, group) = match groups.lines().find_map(|line| line.split_once(":memory:")) {
        Some((_, group)) => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
        None => ("/sys/fs/cgroup", "memory.max", groups.lines().find_map(|line| line.strip_prefix("0::"))?),
    };
    let limit = |group: &Path| read_to_string(format!("{root}{}/{file}", group.display())).ok()?.trim().parse().ok();
    Path::new(group).ancestors().filter_map(limit).min()
}

pub fn page_size() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// The size in bytes of the last level of cache.
pub fn cache_size() -> u64 {
    static SIZE: LazyLock<u64> = LazyLock::new(|| {
        let kibibytes = |index| {
            let text = read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size")).ok()?;
            text.trim().strip_suffix('K')?.parse::<u64>().ok()
        };
        (0..).map_while(kibibytes).max().unwrap_or(8 << 10) << 10
    });
    *SIZE
}

pub fn processor_name() -> &'static str {
    processor_field("model name").unwrap_or(std::env::consts::ARCH)
}

pub fn megahertz() -> u32 {
    let highest = read_to_string("/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq").ok();
    let highest = highest.and_then(|kilohertz| Some(kilohertz.trim().parse::<u32>().ok()? / 1000));
    highest.or_else(|| Some(processor_field("cpu MHz")?.parse::<f64>().ok()? as u32)).unwrap_or(0)
}

fn processor_field(name: &str) -> Option<&'static str> {
    static FIRST_PROCESSOR: LazyLock<Vec<String>> = LazyLock::new(|| {
        use std::io::{BufRead, BufReader};
        let lines = std::fs::File::open("/proc/cpuinfo").into_iter().flat_map(|file| BufReader::new(file).lines());
        lines.map_while(Result::ok).take_while(|line| !line.is_empty()).collect()
    });
    FIRST_PROCESSOR.iter().find_map(|line| Some(line.strip_prefix(name)?.trim_start().strip_prefix(':')?.trim()))
}

/// Nanoseconds on the clock that both the host's and the device's timers report.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid to write.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
