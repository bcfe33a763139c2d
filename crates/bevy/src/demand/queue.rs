use std::collections::VecDeque;

use bevy::ecs::entity::EntityHashSet;
use bevy::prelude::*;

/// First in, first out, with each entity once.
#[derive(Default)]
pub(super) struct Queue {
    order: VecDeque<Entity>,
    members: EntityHashSet,
}

impl Queue {
    pub fn push(&mut self, entity: Entity) {
        if self.members.insert(entity) {
            self.order.push_back(entity);
        }
    }

    pub fn pop(&mut self) -> Option<Entity> {
        let entity = self.order.pop_front()?;
        self.members.remove(&entity);
        Some(entity)
    }

    pub fn is_empty(&self) -> bool {
        self.order.is_empty()
    }
}
