//! The options of `clBuildProgram`, `clCompileProgram` and `clLinkProgram`.

use std::path::PathBuf;

/// The call that the options were given to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Build,
    Compile,
    Link,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MacroOption {
    /// `name` includes the parameter list of a function-like macro.
    Define {
        name: String,
        text: String,
    },
    Undefine(String),
}

/// An option that implies others sets their fields too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// `-D` and `-U`, in order.
    pub macros: Vec<MacroOption>,
    pub include_directories: Vec<PathBuf>,
    /// What `-cl-std` asked for, as `__OPENCL_C_VERSION__` spells it. See [`Options::language_version`].
    pub standard: Option<u32>,
    pub single_precision_constant: bool,
    pub finite_math_only: bool,
    pub fast_relaxed_math: bool,
    pub uniform_work_group_size: bool,
    pub suppress_warnings: bool,
    pub warnings_are_errors: bool,
    pub kernel_arg_info: bool,
    pub create_library: bool,
    pub enable_link_options: bool,
    /// Whether instructions note their lines and alignments. No option sets it: the driver does.
    pub makes_notes: bool,
    /// What diagnostics call the program, if it came from a file.
    pub source_name: Option<String>,
}

impl Options {
    /// The text that [`Options::parse`] splits into these words.
    pub fn join(words: &[String]) -> String {
        let quoted = words.iter().map(|word| format!("\"{}\"", word.replace('\\', "\\\\").replace('"', "\\\"")));
        quoted.collect::<Vec<_>>().join(" ")
    }

    /// Splits the text into words as a shell does, but for single quotes. The error says which word is wrong.
    pub fn parse(text: &str, stage: Stage) -> Result<Options, String> {
        // In `-DC='a'` the quotes belong to the value, so they hide as NULs, which a C string cannot hold.
        let words = shlex::split(&text.replace('\'', "\0"))
            .ok_or("the options have an unclosed quote or end in a backslash")?;
        let mut words = words.into_iter().filter(|word| !word.is_empty()).map(|word| word.replace('\0', "'"));
        let mut options = Options::default();
        while let Some(word) = words.next() {
            let known = options.set_math_flag(&word)
                || match stage {
                    Stage::Link => options.set_link_flag(&word),
                    Stage::Build | Stage::Compile => {
                        options.set_compile_flag(&word) || options.set_value(&word, &mut words)?
                    }
                };
            if !known {
                return Err(format!("unknown option '{word}'"));
            }
        }
        if options.enable_link_options && !options.create_library {
            return Err("'-enable-link-options' needs '-create-library'".into());
        }
        options.finite_math_only |= options.fast_relaxed_math;
        Ok(options)
    }

    /// The version of OpenCL C to compile, such as 120 for 1.2, which is the specification's default.
    pub fn language_version(&self) -> u32 {
        self.standard.unwrap_or(120)
    }

    /// The options that every stage takes.
    fn set_math_flag(&mut self, word: &str) -> bool {
        match word {
            "-cl-finite-math-only" => self.finite_math_only = true,
            "-cl-fast-relaxed-math" => self.fast_relaxed_math = true,
            // These only allow a less exact result. Older specifications spell "zeros" with an `e`.
            "-cl-denorms-are-zero" | "-cl-no-signed-zeros" | "-cl-no-signed-zeroes" => {}
            "-cl-unsafe-math-optimizations" | "-cl-no-subgroup-ifp" => {}
            _ => return false,
        }
        true
    }

    fn set_link_flag(&mut self, word: &str) -> bool {
        match word {
            "-create-library" => self.create_library = true,
            "-enable-link-options" => self.enable_link_options = true,
            _ => return false,
        }
        true
    }

    fn set_compile_flag(&mut self, word: &str) -> bool {
        match word {
            "-cl-single-precision-constant" => self.single_precision_constant = true,
            "-cl-uniform-work-group-size" => self.uniform_work_group_size = true,
            "-cl-kernel-arg-info" => self.kernel_arg_info = true,
            "-w" => self.suppress_warnings = true,
            "-Werror" => self.warnings_are_errors = true,
            // These change nothing here.
            "-cl-fp32-correctly-rounded-divide-sqrt" | "-cl-mad-enable" | "-cl-opt-disable" => {}
            "-cl-strict-aliasing" | "-g" => {}
            // Nor do these, which are not standard, but which drivers built on clang take.
            "-O0" | "-O1" | "-O2" | "-O3" | "-Wall" | "-Wextra" => {}
            _ => return word.starts_with("-Wno-"),
        }
        true
    }

    /// The options that have a value, in the same word or in the next.
    fn set_value(&mut self, word: &str, rest: &mut impl Iterator<Item = String>) -> Result<bool, String> {
        if let Some(name) = word.strip_prefix("-cl-std=") {
            self.standard = Some(match name.to_ascii_uppercase().as_str() {
                "CL1.0" => 100,
                "CL1.1" => 110,
                "CL1.2" => 120,
                "CL2.0" => 200,
                "CL3.0" => 300,
                "CL3.1" => 310,
                _ => return Err(format!("'{word}' names no version of OpenCL C that this device has")),
            });
            return Ok(true);
        }
        let Some((flag @ ("-D" | "-U" | "-I"), attached)) = word.split_at_checked(2) else {
            return Ok(false);
        };
        let value = match attached {
            "" => rest.next().ok_or_else(|| format!("'{flag}' needs a value"))?,
            _ => attached.into(),
        };
        match flag {
            "-I" => self.include_directories.push(value.into()),
            "-U" => self.macros.push(MacroOption::Undefine(value)),
            _ => {
                let (name, text) = value.split_once('=').unwrap_or((&value, "1"));
                self.macros.push(MacroOption::Define { name: name.into(), text: text.into() });
            }
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_may_be_attached_separate_or_quoted() {
        let text = r#"-DA -D ADD(X,Y)=X+Y -D"B=1 + 2" -UA -I "my files" -Ilib  "#;
        let options = Options::parse(text, Stage::Build).unwrap();
        let define = |name: &str, text: &str| MacroOption::Define { name: name.into(), text: text.into() };
        let undefine = MacroOption::Undefine("A".into());
        assert_eq!(options.macros, [define("A", "1"), define("ADD(X,Y)", "X+Y"), define("B", "1 + 2"), undefine]);
        assert_eq!(options.include_directories, [PathBuf::from("my files"), PathBuf::from("lib")]);
    }

    #[test]
    fn single_quotes_are_kept() {
        let options = Options::parse("-DC='a' -I it's", Stage::Build).unwrap();
        assert_eq!(options.macros, [MacroOption::Define { name: "C".into(), text: "'a'".into() }]);
        assert_eq!(options.include_directories, [PathBuf::from("it's")]);
    }

    #[test]
    fn relaxed_math_implies_finite_math() {
        let options = Options::parse("-cl-fast-relaxed-math", Stage::Link).unwrap();
        assert!(options.fast_relaxed_math && options.finite_math_only);
    }

    #[test]
    fn bad_options_are_named() {
        for (text, stage, reason) in [
            ("-nonsense", Stage::Build, "'-nonsense'"),
            ("-D", Stage::Build, "needs a value"),
            ("-I \"open", Stage::Compile, "unclosed quote"),
            ("-cl-std=CL9.9", Stage::Build, "CL9.9"),
            ("-create-library", Stage::Build, "'-create-library'"),
            ("-DA", Stage::Link, "'-DA'"),
            ("-enable-link-options", Stage::Link, "needs '-create-library'"),
        ] {
            assert!(Options::parse(text, stage).unwrap_err().contains(reason), "{text}");
        }
    }
}
