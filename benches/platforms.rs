//! Times the kernels of `benches/kernels/` on this library, and beside it on other OpenCL drivers.
//!
//! ```sh
//! cargo bench --bench platforms                                # beside all in /etc/OpenCL/vendors
//! cargo bench --bench platforms -- gemm /path/to/other.icd     # some kernels, beside some drivers
//! ```
//!
//! The launches are written as in `kernels-tests/cases/`. Each driver runs in a process of its own.

#[path = "../kernels-tests/harness/mod.rs"]
mod harness;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant, SystemTime};

use harness::Device;
use harness::case::{Case, Launch};

const MEASURE: &str = "--measure";
const TIME_PER_KERNEL: Duration = Duration::from_millis(300);
/// How far results may be apart. Rounding decides some branches, as in `mandelbrot`.
const TOLERANCE: f64 = 1e-3;

struct Figures {
    kernel: String,
    /// The median time of a launch, in milliseconds.
    run: f64,
    /// The time to build the program, and all that the first launch takes beyond a later one.
    build: f64,
    fingerprint: f64,
}

fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = entries.filter(|path| path.extension().is_some_and(|found| found == extension)).collect();
    paths.sort();
    paths
}

fn milliseconds<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed().as_secs_f64() * 1e3, result)
}

fn measure(device: &Device, source: &str, options: &str, launch: &Launch) -> Figures {
    // A kernel that no earlier run had keeps the build out of any driver's cache.
    let unique = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_nanos();
    let source = format!("{source}\nkernel void unique_{unique}(global int *p) {{ *p = 1; }}\n");
    let (build, kernel) = milliseconds(|| device.build(source, options).kernel(&launch.kernel));
    let bound = launch.bind(device, kernel);
    let time_launch = || milliseconds(|| device.launch(&bound.kernel, &launch.range)).0;
    let (first, fingerprint) = (time_launch(), bound.fingerprint(device));
    let (mut times, start) = (Vec::new(), Instant::now());
    while times.len() < 6 || start.elapsed() < TIME_PER_KERNEL {
        times.push(time_launch());
    }
    let mut later = times.split_off(times.len() / 2);
    later.sort_by(f64::total_cmp);
    let run = later[later.len() / 2];
    Figures { kernel: launch.kernel.clone(), run, build: build + (first - run).max(0.0), fingerprint }
}

/// In the child: prints the platform's name, then a line for each kernel.
fn measure_all(wanted: &[String]) {
    let device = Device::open();
    println!("{}", device.platform_name());
    for path in files_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/kernels"), "cl") {
        let source = std::fs::read_to_string(path).unwrap();
        let case = Case::parse(&source).unwrap();
        for launch in &case.launches {
            if wanted.is_empty() || wanted.iter().any(|word| launch.kernel.contains(word)) {
                let Figures { kernel, run, build, fingerprint } = measure(&device, &source, &case.options, launch);
                println!("{kernel} {run} {build} {fingerprint}");
            }
        }
    }
}

fn measure_in_child(driver: &Path, wanted: &[String]) -> Result<(String, Vec<Figures>), String> {
    let mut child = harness::command(std::env::current_exe().unwrap());
    let printed = harness::try_pipe(child.arg(MEASURE).args(wanted).env("TESTED_DRIVER", driver), &[])?;
    let printed = String::from_utf8_lossy(&printed);
    let figures = printed.lines().skip(1).map(|line| {
        let words: Vec<&str> = line.split(' ').collect();
        let [run, build, fingerprint] = [1, 2, 3].map(|at| words[at].parse().unwrap());
        Figures { kernel: words[0].into(), run, build, fingerprint }
    });
    Ok((printed.lines().next().unwrap_or_default().into(), figures.collect()))
}

/// Prints one kind of figure, and gives whether all platforms' results agree with the first's.
fn print_table(title: &str, platforms: &[(String, Vec<Figures>)], figure: fn(&Figures) -> f64) -> bool {
    let (ours, mut agree) = (&platforms[0].1, true);
    let mut logarithms = vec![0.0; platforms.len()];
    print!("\n{title:<18}");
    platforms.iter().for_each(|(name, _)| print!("{name:>22.20}"));
    for (row, first) in ours.iter().enumerate() {
        print!("\n{:<18}", first.kernel);
        for ((_, figures), sum) in platforms.iter().zip(&mut logarithms) {
            let (other, ratio) = (&figures[row], figure(&figures[row]) / figure(first));
            let is_close = (other.fingerprint - first.fingerprint).abs() <= TOLERANCE * first.fingerprint;
            print!("{:>12.3} {:>8}", figure(other), if is_close { format!("{ratio:.2}x") } else { "DIFFERS".into() });
            print!(" ");
            (*sum, agree) = (*sum + ratio.ln(), agree && is_close);
        }
    }
    print!("\n{:<18}", "geometric mean");
    logarithms.iter().for_each(|sum| print!("{:>20.2}x ", (sum / ours.len() as f64).exp()));
    println!();
    agree
}

fn main() -> ExitCode {
    let args = std::env::args().skip(1).filter(|word| !word.starts_with("--"));
    let (drivers, wanted): (Vec<String>, _) = args.partition(|word| word.contains('/'));
    if std::env::args().any(|word| word == MEASURE) {
        measure_all(&wanted);
        return ExitCode::SUCCESS;
    }
    let mut drivers: Vec<PathBuf> = drivers.into_iter().map(PathBuf::from).collect();
    if drivers.is_empty() {
        drivers = files_in(Path::new("/etc/OpenCL/vendors"), "icd");
    }
    let mut platforms = vec![measure_in_child(&harness::library(), &wanted).unwrap_or_else(|log| panic!("{log}"))];
    for driver in drivers {
        match measure_in_child(&driver, &wanted) {
            Ok(platform) => platforms.push(platform),
            Err(log) => eprintln!("{} is left out:\n{log}", driver.display()),
        }
    }
    print_table("build, ms", &platforms, |figures| figures.build);
    if print_table("run, ms", &platforms, |figures| figures.run) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
