//! Everything that can be asked, as JSON.

use resident_core::State;
use resident_core::budget::{Account, Domain};
use resident_core::units::{Bytes, MipLevel};
use resident_formats::assets::JsonText;
use serde_json::{Map, Value, json};

use super::{Explanation, Keeper, Resources};

const VERSION: u32 = 1;

fn account(account: Account) -> Value {
    let Account { limit, reserved, resident, retiring, peak, .. } = account;
    let limit = Some(limit).filter(|&limit| limit != Bytes::MAX);
    json!({"limit": limit, "reserved": reserved, "resident": resident, "retiring": retiring, "peak": peak})
}

fn keeper(keeper: &Keeper) -> Value {
    match keeper {
        Keeper::Callers(count) => json!({"kind": "callers", "count": count}),
        Keeper::Scope(name) => json!({"kind": "scope", "name": name}),
        Keeper::Asset(key) => json!({"kind": "asset", "key": key}),
        Keeper::Leases(count) => json!({"kind": "leases", "count": count}),
        Keeper::Pin => json!({"kind": "pin"}),
        Keeper::Cache => json!({"kind": "cache"}),
        Keeper::Prefetch => json!({"kind": "prefetch"}),
    }
}

fn asset(asset: &Explanation) -> Value {
    let (state, error) = match &asset.state {
        Some(State::Failed(error)) => ("failed", Some(error.reason())),
        Some(State::Ready) => ("ready", None),
        _ => ("loading", None),
    };
    let seconds =
        asset.times.iter().map(|(phase, time)| (format!("{phase:?}").to_lowercase(), json!(time.as_secs_f64())));
    json!({
        "key": asset.key, "type": asset.asset_type, "state": state, "error": error,
        "phase": asset.phase, "priority": asset.priority, "waits_for": asset.waits_for,
        "keepers": asset.keepers.iter().map(keeper).collect::<Vec<_>>(), "seconds": seconds.collect::<Map<_, _>>(),
        "device_bytes": asset.device_bytes, "host_bytes": asset.host_bytes,
        "dependencies": asset.dependencies, "demanded_level": asset.demanded_level.map(MipLevel::get),
        "shortfall": asset.shortfall.map(|it| it.to_string()),
        "finest_level": asset.finest_level.map(MipLevel::get), "provenance": asset.provenance,
    })
}

impl Resources {
    /// The ledger, the counters, every asset and the latest evictions. `docs/troubleshooting.md` has the keys. It costs a
    /// little for each asset, so it is not for every frame.
    pub fn report(&self) -> JsonText {
        let assets: Vec<_> = self.explain_all().iter().map(asset).collect();
        let gone = self.change(|engine| {
            let departures = engine.journal.departures.iter();
            departures
                .map(
                    |it| json!({"key": it.key, "type": engine.entries.catalog.kind_name(it.kind), "reason": it.reason}),
                )
                .collect::<Vec<_>>()
        });
        let usage = self.usage();
        let domains: Map<_, _> =
            Domain::ALL.iter().map(|&it| (format!("{it:?}").to_lowercase(), account(usage.domain(it)))).collect();
        let report = json!({
            "version": VERSION, "device": account(usage.device()), "domains": domains, "counters": self.counters(),
            "types": self.usage_by_type(), "assets": assets, "gone": gone,
        });
        JsonText::new(&report.to_string())
    }
}
