//! The frame around every object that the application can hold a handle to.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};

use parking_lot::Mutex;

pub type Shared<T> = Arc<Object<T>>;

/// What a handle points at. The C layer fills it in when it first hands the object out.
#[repr(C)]
#[derive(Default)]
pub struct Header {
    /// ICD loaders expect the dispatch table in the first word.
    pub dispatch: AtomicPtr<()>,
    pub kind: AtomicU32,
    /// The count that the application sees. While it is above zero it holds one `Arc`.
    pub references: AtomicU32,
}

#[repr(C)]
pub struct Object<T> {
    pub header: Header,
    /// Before `value`, so that they run before its resources are freed and its parents released.
    destructors: Destructors,
    value: T,
}

impl<T> Object<T> {
    pub fn new(value: T) -> Shared<T> {
        Arc::new(Object { header: Header::default(), destructors: Destructors::default(), value })
    }

    /// Has `callback` called when the object is destroyed. The last registered is the first called.
    pub fn on_destruction(&self, callback: impl FnOnce() + Send + 'static) {
        self.destructors.0.lock().push(Box::new(callback));
    }
}

impl<T> Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl Drop for Header {
    /// A stale handle is then refused, for as long as its memory is not used again.
    fn drop(&mut self) {
        self.kind.store(0, Ordering::Release);
    }
}

#[derive(Default)]
struct Destructors(Mutex<Vec<Box<dyn FnOnce() + Send>>>);

impl Drop for Destructors {
    fn drop(&mut self) {
        self.0.get_mut().drain(..).rev().for_each(|callback| callback());
    }
}
