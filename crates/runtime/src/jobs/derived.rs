//! The derived cache as jobs use it. It is empty in a build or a manager that has none.

pub(crate) use present::Derived;

/// Of a result in the cache.
pub(crate) type Name = [u8; 16];

#[cfg(all(feature = "pack", not(target_family = "wasm")))]
mod present {
    use resident_io::pack::DerivedCache;
    use resident_io::pack::derived::name_of;

    use super::Name;

    #[derive(Clone, Default)]
    pub(crate) struct Derived(pub Option<DerivedCache>);

    impl Derived {
        /// `None` without a cache.
        pub fn name(&self, ingredients: &[&[u8]]) -> Option<Name> {
            self.0.as_ref().map(|_| name_of(ingredients))
        }

        pub fn load(&self, name: &Name) -> Option<Vec<u8>> {
            self.0.as_ref()?.load(name)
        }

        /// Returns whether it is kept. A cache that cannot be written fails no asset.
        pub fn store(&self, name: &Name, bytes: &[u8]) -> bool {
            self.0.as_ref().is_some_and(|cache| {
                let warn = |error: &_| tracing::warn!("{} cannot be written: {error}", cache.folder().display());
                cache.store(name, bytes).inspect_err(warn).unwrap_or(false)
            })
        }

        pub fn remove(&self, name: &Name) {
            if let Some(cache) = &self.0 {
                cache.remove(name);
            }
        }
    }
}

#[cfg(not(all(feature = "pack", not(target_family = "wasm"))))]
mod present {
    use super::Name;

    #[derive(Clone, Default)]
    pub(crate) struct Derived(());

    impl Derived {
        pub fn name(&self, _: &[&[u8]]) -> Option<Name> {
            None
        }

        pub fn load(&self, _: &Name) -> Option<Vec<u8>> {
            None
        }

        pub fn store(&self, _: &Name, _: &[u8]) -> bool {
            false
        }

        pub fn remove(&self, _: &Name) {}
    }
}

/// A result that is read in parts.
#[cfg(feature = "cache")]
pub(crate) struct DerivedFile {
    cache: resident_io::pack::DerivedCache,
    name: Name,
    pack: resident_io::pack::Pack,
}

#[cfg(feature = "cache")]
impl DerivedFile {
    pub fn open(cache: &resident_io::pack::DerivedCache, name: Name) -> Option<Self> {
        Some(Self { pack: cache.open_pack(&name)?, cache: cache.clone(), name })
    }

    /// `None` if it has been deleted or damaged. It is then gone, so that it is made again.
    pub async fn read(&self, range: std::ops::Range<u64>) -> Option<resident_io::source::Chunk> {
        use resident_io::source::Source as _;
        let key = resident_core::identity::Key::file(resident_io::pack::derived::CONTENT);
        self.pack.read(&key, range).await.inspect_err(|_| self.cache.remove(&self.name)).ok()
    }
}
