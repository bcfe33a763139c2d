//! Sets the fallbacks up, all or none.

use super::engine::Engine;
use super::{Content as _, Resources};
use crate::assets::{Mesh, MeshData, VertexLayout};
use crate::budget::{Charge, Domain, Ledger, Stage};
use crate::error::{Error, Result};
use crate::formats::vertices::Counts;
use crate::gpu::{Fallback, FallbackOverrides, Fallbacks, Rules, fallback_mesh};
use crate::identity::Key;
use crate::loader::Order;
use crate::residency::{Interest, Origin, Pools, State};
use crate::units::Bytes;

/// The fallback meshes, and the first arenas, which are for them.
pub(super) struct MeshPlan {
    meshes: Vec<MeshData>,
    sizes: [Bytes; 2],
    charges: [Charge; 2],
}

/// Returns the charge for the textures as well.
pub(super) fn reserve(
    ledger: &Ledger,
    layout: &VertexLayout,
    overrides: &FallbackOverrides,
    rules: Rules,
    pools: Pools,
) -> Result<(Charge, MeshPlan)> {
    let meshes = Fallback::ALL.iter().map(|&it| fallback_mesh(it, overrides, layout)).collect::<Result<Vec<_>>>()?;
    let sizes = [0, 1].map(|pool| {
        let needed = meshes.iter().map(|mesh| Counts::completed(mesh, layout).bytes(layout)[pool]).sum();
        Bytes::new(needed).max(pools.least[pool])
    });
    let (textures, [vertices, indices]) = (Fallbacks::bytes(rules), pools.charges(sizes));
    let [mut textures, charges @ ..] =
        ledger.reserve_all([(Domain::Textures, textures), vertices, indices]).ok_or_else(|| {
            let sufficient = (textures + pools.charge(sizes)).printable_ceiling();
            let what = if pools.single { "the fallbacks and the single arena" } else { "the fallbacks" };
            Error::over_budget(format!("the budget is too small even for {what}, which take {sufficient}"), sufficient)
        })?;
    textures.advance(Stage::Resident);
    Ok((textures, MeshPlan { meshes, sizes, charges }))
}

impl Resources {
    /// For the first device, or under the same entries for a later one.
    pub(super) fn make_fallback_meshes(&self, engine: &mut Engine, plan: MeshPlan) -> Result<()> {
        let shared = &self.shared;
        engine.residency.add_arenas(plan.sizes, plan.charges);
        for (reason, mesh) in Fallback::ALL.into_iter().zip(plan.meshes) {
            let (mut id, mut made) = (engine.publisher.contents.fallback_meshes[reason as usize], mesh.open(self));
            if engine.catalog.get(id).is_none() {
                let order = Order::made::<Mesh>(Key::file(&format!("the {reason:?} fallback mesh")), 0);
                id = engine.create(&order, Origin::Made);
                engine.catalog.insert_unlisted(id, order);
                engine.publisher.contents.fallback_meshes[reason as usize] = id;
                engine.residency.hold(id, Interest::Streamed);
            }
            let prepared = made.prepare(&shared.environment);
            if let Some(upload) = engine.begin_making(shared, id, made, prepared) {
                let written = upload.write();
                engine.end_making(shared, upload, written);
            }
            if let Some(State::Failed(error)) = engine.residency.state(id) {
                return Err(error);
            }
        }
        Ok(())
    }
}
