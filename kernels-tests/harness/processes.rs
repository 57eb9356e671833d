//! Runs tools, and tests that need a process of their own: the driver reads its settings once.

use std::ffi::OsStr;
use std::io::Write;
use std::process::{Command, Stdio};

/// Far more than any test needs, even in a debug build on a loaded machine. It only ends a hang.
const SECONDS_ALLOWED: &str = "600";

/// A command that is ended if it hangs.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--kill-after=5", SECONDS_ALLOWED]).arg(program);
    command
}

/// Feeds `input` to a command and gives its standard output. The error holds all that it printed.
pub fn try_pipe(command: &mut Command, input: &[u8]) -> Result<Vec<u8>, String> {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().map_err(|error| format!("{command:?}: {error}"))?;
    let mut stdin = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output().unwrap()
    });
    if output.status.success() {
        return Ok(output.stdout);
    }
    let printed = [output.stdout, output.stderr].concat();
    Err(format!("{}{:?}: {}", String::from_utf8_lossy(&printed), command.get_args(), output.status))
}

/// The standard output of a command that must succeed.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    match try_pipe(command, &[]) {
        Ok(printed) => String::from_utf8_lossy(&printed).into(),
        Err(printed) => panic!("{printed}"),
    }
}

/// Runs `body` in a new process with these environment variables, and gives what it printed.
///
/// The child runs the calling test again, so a test that calls this twice must give different variables.
/// In the child, the answer is `None`.
#[track_caller]
pub fn isolated(variables: &[(&str, &str)], body: impl FnOnce()) -> Option<String> {
    const MARK: &str = "ISOLATED_TEST";
    const SEPARATOR: &str = "\n<isolated>\n";
    let call = format!("{variables:?}");
    if let Ok(wanted) = std::env::var(MARK) {
        if wanted == call {
            print!("{SEPARATOR}");
            body();
            print!("{SEPARATOR}");
        }
        return None;
    }
    let mut child = command(std::env::current_exe().unwrap());
    child.args([std::thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"]);
    let printed = output(child.env(MARK, call).envs(variables.iter().copied()));
    Some(printed.split(SEPARATOR).nth(1).expect("the child did not run the test").into())
}

/// Runs `body` once under each code generator.
#[track_caller]
pub fn for_each_generator(body: impl Fn()) {
    for generator in super::generators() {
        isolated(&[("CRANECL_CODEGEN", generator)], &body);
    }
}
