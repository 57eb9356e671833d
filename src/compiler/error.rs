//! Why a program did not compile, and whose fault that is.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The program breaks a rule. The text is ready for the build log.
    #[error("{0}")]
    Invalid(String),
    /// The program is valid, but needs something that the device does not offer.
    #[error("error: not supported: {0}")]
    Unsupported(String),
    /// The program is past one of our stated limits, which the text names.
    #[error("error: limit exceeded: {0}")]
    Limit(String),
    /// The system refused memory for this. A later try may work.
    #[error("error: no memory for {0}")]
    NoMemory(&'static str),
    #[error("internal compiler error: {0}")]
    Bug(String),
}
