//! Thread bounds that hold on native and are waived in the browser, where wgpu's objects stay on one thread.

#[cfg(not(target_family = "wasm"))]
mod bounds {
    /// `Send` on native; no bound on wasm.
    pub trait MaybeSend: Send {}
    impl<T: Send + ?Sized> MaybeSend for T {}

    /// `Send + Sync` on native; no bound on wasm.
    pub trait MaybeSync: Send + Sync {}
    impl<T: Send + Sync + ?Sized> MaybeSync for T {}

    pub type BoxFuture<'a, T> = futures_util::future::BoxFuture<'a, T>;
}

#[cfg(target_family = "wasm")]
mod bounds {
    /// `Send` on native; no bound on wasm.
    pub trait MaybeSend {}
    impl<T: ?Sized> MaybeSend for T {}

    /// `Send + Sync` on native; no bound on wasm.
    pub trait MaybeSync {}
    impl<T: ?Sized> MaybeSync for T {}

    pub type BoxFuture<'a, T> = futures_util::future::LocalBoxFuture<'a, T>;
}

/// `Any`, with the bounds of the platform.
pub trait AnyValue: std::any::Any + MaybeSync {}

impl<T: std::any::Any + MaybeSync> AnyValue for T {}

pub use bounds::{BoxFuture, MaybeSend, MaybeSync};
