//! Keeps the mip chains that were built at run time in the derived cache, where there is one.

pub(crate) use kept::Chains;

/// Of a chain in the cache.
pub(super) type Name = [u8; 16];

#[cfg(all(feature = "pack", not(target_family = "wasm")))]
mod kept {
    use std::ops::Range;

    use resident_io::pack::DerivedCache;
    use resident_io::pack::derived::name_of;

    use super::Name;

    #[derive(Clone, Default)]
    pub(crate) struct Chains(pub Option<DerivedCache>);

    impl Chains {
        /// `None` without a cache.
        pub fn name(&self, recipe: &str, file: &[Vec<u8>]) -> Option<Name> {
            let ingredients: Vec<_> = file.iter().map(Vec::as_slice).chain([recipe.as_bytes()]).collect();
            self.0.as_ref().map(|_| name_of(&ingredients))
        }

        pub async fn load(&self, name: &Name, range: Range<usize>) -> Option<Vec<u8>> {
            self.0.as_ref()?.load(name, range.start as u64..range.end as u64).await
        }

        /// Returns whether it is kept. A cache that cannot be written fails no asset.
        pub fn store<'a>(&self, name: &Name, levels: impl Iterator<Item = &'a [u8]>) -> bool {
            self.0.as_ref().is_some_and(|cache| {
                let warn = |error: &_| tracing::warn!("{} cannot be written: {error}", cache.folder().display());
                cache.store(name, levels).inspect_err(warn).unwrap_or(false)
            })
        }
    }
}

#[cfg(not(all(feature = "pack", not(target_family = "wasm"))))]
mod kept {
    use super::Name;

    #[derive(Clone, Default)]
    pub(crate) struct Chains(());

    impl Chains {
        pub fn name(&self, _: &str, _: &[Vec<u8>]) -> Option<Name> {
            None
        }

        pub async fn load(&self, _: &Name, _: std::ops::Range<usize>) -> Option<Vec<u8>> {
            None
        }

        pub fn store<'a>(&self, _: &Name, _: impl Iterator<Item = &'a [u8]>) -> bool {
            false
        }
    }
}
