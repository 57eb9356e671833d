//! `cranecl doctor`: follows the path from a program to the driver, and says where it breaks.

use std::env;
use std::ffi::{CStr, OsStr, c_void};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::ptr::null_mut;

use anyhow::{Context, Result, anyhow, bail, ensure};
use opencl_sys::{CL_PLATFORM_NAME, CL_SUCCESS, cl_int, cl_platform_id, cl_uint};

use crate::library::Library;
use crate::run::select_driver;

const PLATFORM: &str = "CraneCL";
const LOADER: &str = "libOpenCL.so.1";

pub fn run(library: &Library, out: &mut impl Write) -> Result<()> {
    let library = library.find();
    let own = library.as_ref().map_err(|problem| anyhow!("{problem:#}")).and_then(|path| examine_library(path));
    let findings = [("library", own), ("loader", examine_loader()), ("SYCL", examine_sycl(library.as_deref().ok()))];
    for (subject, finding) in &findings {
        let (verdict, text) =
            finding.as_ref().map_or_else(|why| ("problem", format!("{why:#}")), |how| ("ok", how.clone()));
        writeln!(out, "{subject:<8} {verdict:<8} {}", text.replace('\n', &format!("\n{:18}", "")))?;
    }
    ensure!(findings.iter().all(|(_, finding)| finding.is_ok()), "not every program will see the driver");
    Ok(())
}

/// The names of the platforms that a loader or a driver gives.
fn platforms(library: &OsStr) -> Result<Vec<String>> {
    type GetIds = unsafe extern "C" fn(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int;
    type GetInfo = unsafe extern "C" fn(cl_platform_id, cl_uint, usize, *mut c_void, *mut usize) -> cl_int;
    // SAFETY: the library is an OpenCL one, whose functions have these types, and is never unloaded. Each call
    // is told the room that it has.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(library)?));
        let (get_ids, get_info) =
            (library.get::<GetIds>(b"clGetPlatformIDs")?, library.get::<GetInfo>(b"clGetPlatformInfo")?);
        let (mut ids, mut count) = ([null_mut(); 64], 0);
        let found = if get_ids(ids.len() as u32, ids.as_mut_ptr(), &mut count) == CL_SUCCESS { count } else { 0 };
        let name = |&id: &cl_platform_id| {
            let mut name = [0u8; 256];
            get_info(id, CL_PLATFORM_NAME, name.len() - 1, name.as_mut_ptr().cast(), null_mut());
            CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
        };
        Ok(ids.iter().take(found as usize).map(name).collect())
    }
}

fn examine_library(path: &Path) -> Result<String> {
    let names = platforms(path.as_os_str()).context("it does not load")?;
    ensure!(names == [PLATFORM], "{} is not CraneCL's library", path.display());
    Ok(path.display().to_string())
}

fn examine_loader() -> Result<String> {
    let advice = "install a loader, such as Debian's ocl-icd-libopencl1. PyOpenCL's wheel brings its own";
    let names = platforms(LOADER.as_ref()).map_err(|problem| anyhow!("{problem:#}\n{advice}"))?;
    let list = if names.is_empty() { "no platform".into() } else { names.join(", ") };
    match names.iter().position(|name| name == PLATFORM) {
        Some(0) => Ok(format!("{LOADER} lists {list}")),
        Some(_) => Ok(format!("{LOADER} lists {list}\na program that takes the first needs `cranecl run -- PROGRAM`")),
        None => bail!("{LOADER} lists {list}\n{}", why_unlisted()),
    }
}

fn why_unlisted() -> String {
    let setting = ["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"].into_iter().find_map(|name| Some((name, variable(name)?)));
    let place = PathBuf::from(setting.as_ref().map_or("/etc/OpenCL/vendors", |(_, value)| value));
    let icd = if place.extension() == Some("icd".as_ref()) { place } else { place.join("cranecl.icd") };
    let Ok(text) = fs::read_to_string(&icd) else {
        return match setting {
            Some((name, value)) => {
                format!("{name}={value} hides the driver: unset it, or use `cranecl run -- PROGRAM`")
            }
            None => {
                format!("{} cannot be read: run `sudo cranecl install`, or use `cranecl run -- PROGRAM`", icd.display())
            }
        };
    };
    let named = text.trim_end_matches('\n');
    match examine_library(named.as_ref()) {
        Err(problem) => format!("{} names {named:?}: {problem:#}\ninstall the driver again", icd.display()),
        Ok(_) => format!("{} is sound; with ocl-icd, OCL_ICD_DEBUG=7 shows what the loader does", icd.display()),
    }
}

fn variable(name: &str) -> Option<String> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}

fn examine_sycl(library: Option<&Path>) -> Result<String> {
    let lists_driver = |library: Option<&Path>| {
        let mut command = Command::new("sycl-ls");
        library.inspect(|library| select_driver(&mut command, library));
        Some(String::from_utf8_lossy(&command.output().ok()?.stdout).contains(PLATFORM))
    };
    let filters = ["ONEAPI_DEVICE_SELECTOR", "SYCL_DEVICE_FILTER", "SYCL_DEVICE_ALLOWLIST"];
    let filters: Vec<String> =
        filters.into_iter().filter_map(|name| Some(format!("{name}={}", variable(name)?))).collect();
    match lists_driver(None) {
        None => Ok("not looked at: sycl-ls is not on the PATH".into()),
        Some(true) => Ok("sycl-ls lists the driver".into()),
        Some(false) if library.is_none() || lists_driver(library) != Some(true) => {
            bail!("sycl-ls does not list the driver, even under `cranecl run`; SYCL_UR_TRACE=1 shows what it loads")
        }
        Some(false) => {
            let suspects = match filters.is_empty() {
                true => "Intel's conda packages have a loader of their own, and an allowlist in lib/sycl.conf".into(),
                false => format!("it may be hidden by {}", filters.join(" or ")),
            };
            bail!("sycl-ls lists the driver only under `cranecl run -- PROGRAM`\n{suspects}")
        }
    }
}
