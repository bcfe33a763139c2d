//! Holds on one revision, for threads that have no frame.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use resident_core::Action;
use resident_core::identity::{EntryId, Handle};
use resident_formats::assets::{Mesh, MeshData, Texels, Texture};
use slotmap::{Key as _, KeyData};

use super::Resources;
use super::entries::Entries;
use super::shared::Shared;
use crate::frame::Published;
use crate::jobs::AssetType;
use crate::signals::Flag;

struct LeaseMember {
    /// What handles name.
    named: EntryId,
    /// The member that has its texture: itself, unless it is an alias.
    shown: EntryId,
    /// What has the leased revision: that, until an update has replaced it.
    entry: AtomicU64,
    on_host: Option<Published>,
}

impl LeaseMember {
    fn entry(&self) -> EntryId {
        KeyData::from_ffi(self.entry.load(Ordering::Acquire)).into()
    }
}

/// In the order of `named`.
type Members = Arc<[LeaseMember]>;

/// The engine keeps a clone of each lease's members, so that it is never the lease which frees them.
#[derive(Default)]
pub(super) struct Leases {
    all: Vec<Members>,
    some_were_dropped: Arc<Flag>,
}

#[derive(Clone)]
struct Notice(Arc<Flag>);

impl Drop for Notice {
    fn drop(&mut self) {
        self.0.raise();
    }
}

/// Reads an asset without a frame. It keeps the asset and its dependencies as they are now, whatever updates follow, but does not
/// stop their mips from being evicted.
///
/// It dereferences to an asset that has no fallback. It may be used and dropped on any thread, an audio thread included:
/// it never locks, and while the manager lives it never frees. The next frame does that.
///
/// ```
/// # mod resident { pub use resident_runtime::*; }
/// # use resident::*;
/// # fn run(resources: &Resources, city: &Asset<Model>) {
/// if let Some(city) = resources.lease(city) {
///     println!("it has {} nodes", city.nodes().len());
/// }
/// # }
/// ```
#[must_use = "dropping a lease lets the revision go"]
pub struct Lease<T> {
    handle: Handle<T>,
    members: Members,
    /// Last, so that the members are let go of when it is heard.
    _notice: Notice,
}

impl<T> Lease<T> {
    fn member<U>(&self, handle: Handle<U>) -> Option<&LeaseMember> {
        let id = handle.entry_of(self.handle.owner)?;
        self.members.binary_search_by_key(&id, |member| member.named).ok().map(|at| &self.members[at])
    }

    /// The leased revision of the asset, for a lookup in a frame. It changes with an update, so ask for it each time.
    pub fn handle(&self) -> Handle<T> {
        self.handle_of(self.handle)
    }

    /// The leased revision of a dependency. It is null for any other asset.
    pub fn handle_of<U>(&self, dependency: impl Into<Handle<U>>) -> Handle<U> {
        let handle = dependency.into();
        let shown = self.member(handle).and_then(|it| self.member(Handle::<U>::new(handle.owner, it.shown, 0)));
        shown.map(|member| Handle::new(handle.owner, member.entry(), handle.fallback)).unwrap_or_default()
    }

    /// A dependency that has no fallback, if it was there when the lease was taken.
    pub fn get<U: AssetType<Loaded = U>>(&self, dependency: impl Into<Handle<U>>) -> Option<&U> {
        self.member(dependency.into())?.on_host.as_ref()?.value()
    }

    /// The host's copy of the texture or of one that the asset depends on, likewise.
    pub fn texels(&self, texture: impl Into<Handle<Texture>>) -> Option<&Texels> {
        self.member(texture.into())?.on_host.as_ref()?.texels()
    }

    /// The host's copy of a mesh, likewise.
    pub fn mesh_data(&self, mesh: impl Into<Handle<Mesh>>) -> Option<&MeshData> {
        self.member(mesh.into())?.on_host.as_ref()?.mesh_data()
    }
}

impl<T: AssetType<Loaded = T>> Deref for Lease<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.get(self.handle).expect("a lease is taken only of what is there")
    }
}

impl<T> Clone for Lease<T> {
    fn clone(&self) -> Self {
        Self { handle: self.handle, members: self.members.clone(), _notice: self._notice.clone() }
    }
}

impl<T> From<&Lease<T>> for Handle<T> {
    fn from(lease: &Lease<T>) -> Self {
        lease.handle()
    }
}

impl<T> fmt::Debug for Lease<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Lease").field(&self.handle).finish()
    }
}

impl Leases {
    pub fn end_dropped(&mut self, shared: &Shared, entries: &mut Entries) {
        if !self.some_were_dropped.take() {
            return;
        }
        let ended: Vec<_> = self.all.extract_if(.., |members| Arc::strong_count(members) == 1).collect();
        for member in ended.iter().flat_map(|members| members.iter()) {
            entries.apply(Action::EndLease(member.entry()));
        }
        shared.free_later(ended);
    }

    /// Call when the leased revision of `from` has gone to `to`.
    pub fn follow(&self, from: EntryId, to: EntryId) {
        // A member that has moved once is in an entry that is never revised.
        for members in &self.all {
            if let Ok(at) = members.binary_search_by_key(&from, |member| member.named)
                && members[at].entry() == from
            {
                members[at].entry.store(to.data().as_ffi(), Ordering::Release);
            }
        }
    }
}

impl Resources {
    /// A lease on what the next frame would see of an asset, if that is not a fallback. It needs no frame.
    pub fn lease<T>(&self, asset: impl Into<Handle<T>>) -> Option<Lease<T>> {
        let handle = asset.into();
        self.change(|engine| {
            let id = handle.entry_of(self.shared.owner)?;
            let contents = &engine.publisher.contents;
            contents.entry(id).ok()?;
            let mut family = engine.entries.registry().present_family(id);
            for &member in &family {
                engine.entries.apply(Action::Lease(member));
            }
            family.sort_unstable();
            let member = |named: EntryId| {
                let on_host = contents.entry(named).ok().and_then(Published::on_host);
                LeaseMember {
                    named,
                    shown: engine.entries.inspect().shown_by(named),
                    entry: named.data().as_ffi().into(),
                    on_host,
                }
            };
            let members: Members = family.into_iter().map(member).collect();
            engine.leases.all.push(members.clone());
            Some(Lease { handle, members, _notice: Notice(engine.leases.some_were_dropped.clone()) })
        })
    }
}
