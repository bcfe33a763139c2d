//! Makes an asset on the host's own thread, so that even the frames which have begun can draw it.

use std::sync::Arc;

use resident_core::error::Result;
use resident_core::identity::{EntryId, Key};
use resident_core::{Action, Interest, Origin, State};
use resident_formats::assets::Mesh;

use super::Engine;
use crate::gpu::Fallback;
use crate::jobs::{LoadRequest, Payload};
use crate::resources::fallbacks::MeshPlan;
use crate::resources::making::{Made, Prepared};
use crate::resources::opening;
use crate::resources::shared::Shared;
use crate::resources::uploads::DirectUpload;

impl Engine {
    /// Opens an entry that is held. If it is prepared and there is room, the caller writes the upload and ends the making.
    pub fn begin_making(
        &mut self,
        shared: &Arc<Shared>,
        id: EntryId,
        made: Made,
        prepared: Option<Prepared>,
    ) -> Option<DirectUpload> {
        self.change(shared, |this| opening::open_made(shared, &mut this.entries, id, made));
        if let Some(prepared) = prepared {
            let is_mesh = matches!(prepared.payload, Payload::Mesh(_));
            self.uploads.expect_direct(id, prepared);
            if is_mesh {
                self.change(shared, |this| this.take_arenas(true));
            }
            self.change(shared, |this| this.entries.apply(Action::UploadNow(id)));
            if is_mesh && self.change(shared, |this| this.take_arenas(true)) {
                self.change(shared, |this| this.entries.apply(Action::UploadNow(id)));
            }
        }
        let upload = self.uploads.take_direct();
        if upload.is_none() {
            self.publisher.show_to_live_frames(id);
        }
        upload
    }

    /// Publishes what has been written, also to the frames that have begun.
    pub fn end_making(&mut self, shared: &Arc<Shared>, upload: DirectUpload, written: Result<()>) {
        let end = |this: &mut Self| this.uploads.end_direct(&mut this.entries, &mut this.gpu, upload, written);
        if let Some(id) = self.change(shared, end) {
            self.publisher.show_to_live_frames(id);
        }
    }

    /// For the first device, or under the same entries for a later one.
    pub fn make_fallback_meshes(&mut self, shared: &Arc<Shared>, plan: MeshPlan) -> Result<()> {
        self.change(shared, |this| this.entries.apply(Action::AddArenas(plan.sizes, plan.charges)));
        for (reason, mesh) in Fallback::ALL.into_iter().zip(plan.meshes) {
            let id = &mut self.publisher.contents.fallback_meshes[reason as usize];
            if self.entries.catalog.get(*id).is_none() {
                let request = LoadRequest::made::<Mesh>(Key::file(&format!("the {reason:?} fallback mesh")), 0);
                *id = self.entries.create_unlisted(request, Origin::Made);
                self.entries.apply(Action::Hold(*id, Interest::Streamed));
            }
            let id = *id;
            let mut made = Made::mesh(&shared.environment, mesh);
            let prepared = made.prepare(&shared.environment);
            if let Some(upload) = self.begin_making(shared, id, made, prepared) {
                let written = upload.write();
                self.end_making(shared, upload, written);
            }
            if let Some(State::Failed(error)) = self.entries.registry().state(id) {
                return Err(error);
            }
        }
        Ok(())
    }
}
