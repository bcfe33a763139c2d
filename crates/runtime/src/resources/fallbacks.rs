//! Sets the fallbacks up, all or none.

use resident_core::Pools;
use resident_core::budget::{Charge, Domain, Ledger, Stage};
use resident_core::error::{Error, Result};
use resident_core::units::Bytes;
use resident_formats::assets::{MeshData, VertexLayout};
use resident_formats::vertices::Counts;

use crate::gpu::{Fallback, FallbackOverrides, Fallbacks, Rules, fallback_mesh};

/// The fallback meshes, and the first arenas, which are for them.
pub(super) struct MeshPlan {
    pub meshes: Vec<MeshData>,
    pub sizes: [Bytes; 2],
    pub charges: [Charge; 2],
}

/// Returns the charge for the textures as well.
pub(super) fn reserve(
    ledger: &Ledger,
    layout: &VertexLayout,
    overrides: &FallbackOverrides,
    rules: &Rules,
    pools: Pools,
) -> Result<(Charge, MeshPlan)> {
    let meshes = Fallback::ALL.iter().map(|&it| fallback_mesh(it, overrides, layout)).collect::<Result<Vec<_>>>()?;
    let sizes = [0, 1].map(|pool| {
        let needed = meshes.iter().map(|mesh| Counts::completed(mesh, layout).bytes(layout)[pool]).sum();
        Bytes::new(needed).max(pools.least[pool])
    });
    let textures = Fallbacks::bytes(rules);
    let [vertices, indices] = pools.charges(sizes);
    let [mut textures, charges @ ..] =
        ledger.reserve_all([(Domain::Textures, textures), vertices, indices]).ok_or_else(|| {
            let sufficient = (textures + pools.charge(sizes)).printable_ceiling();
            let what = if pools.single { "the fallbacks and the single arena" } else { "the fallbacks" };
            Error::over_budget(format!("the budget is too small even for {what}, which take {sufficient}"), sufficient)
        })?;
    textures.advance(Stage::Resident);
    Ok((textures, MeshPlan { meshes, sizes, charges }))
}
