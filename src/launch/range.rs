//! The shape of a launch.

/// The most work-items in a group, and along any one of its dimensions.
pub const MAX_GROUP_SIZE: usize = 8192;

/// Dimensions past `dimensions` have an offset of 0 and sizes of 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange {
    pub dimensions: u32,
    pub offset: [usize; 3],
    pub global: [usize; 3],
    /// It need not divide the global size. `None` leaves the choice to the driver.
    pub local: Option<[usize; 3]>,
}
