use bevy::ecs::change_detection::Tick;
use bevy::ecs::query::ArchetypeFilter;
use bevy::prelude::*;

/// So many ticks are tested at once.
const RUN: usize = 64;

/// Finds what `Changed<C>` would, several times faster where little has changed.
pub(super) fn for_each_changed<C: Component, F: ArchetypeFilter>(
    query: &Query<(Entity, Ref<C>), F>,
    mut visit: impl FnMut(Entity, &C),
) {
    for (entities, components) in query.contiguous_iter().expect("the components are in tables") {
        let is_new = |tick: &Tick| tick.is_newer_than(components.last_run_tick(), components.this_run_tick());
        for (run, ticks) in components.changed_ticks_slice().chunks(RUN).enumerate() {
            if ticks.iter().fold(false, |any, tick| any | is_new(tick)) {
                for (at, _) in (run * RUN..).zip(ticks).filter(|(_, tick)| is_new(tick)) {
                    visit(entities[at], &components[at]);
                }
            }
        }
    }
}
