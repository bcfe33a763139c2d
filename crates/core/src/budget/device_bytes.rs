use super::{Budget, Domain};
use crate::units::Bytes;

/// Bytes in the two domains that share the device budget.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct DeviceBytes {
    pub textures: Bytes,
    pub geometry: Bytes,
}

/// Some bytes against one of the limits.
#[derive(Clone, Copy)]
pub(crate) struct LimitUse {
    pub name: &'static str,
    pub bytes: Bytes,
    pub limit: Bytes,
}

impl LimitUse {
    pub fn is_over(&self) -> bool {
        self.bytes > self.limit
    }
}

impl DeviceBytes {
    fn of_domain(&mut self, domain: Domain) -> &mut Bytes {
        if domain == Domain::Textures { &mut self.textures } else { &mut self.geometry }
    }

    pub fn plus(mut self, domain: Domain, bytes: Bytes) -> Self {
        *self.of_domain(domain) += bytes;
        self
    }

    pub fn minus(mut self, domain: Domain, bytes: Bytes) -> Self {
        *self.of_domain(domain) -= bytes;
        self
    }

    pub fn and(self, other: Self) -> Self {
        self.plus(Domain::Textures, other.textures).plus(Domain::Geometry, other.geometry)
    }

    pub fn total(self) -> Bytes {
        self.textures + self.geometry
    }

    pub fn against(self, budget: &Budget) -> [LimitUse; 3] {
        [
            LimitUse { name: "budget", bytes: self.total(), limit: budget.device_limit() },
            LimitUse { name: "texture limit", bytes: self.textures, limit: budget.limit(Domain::Textures) },
            LimitUse { name: "geometry limit", bytes: self.geometry, limit: budget.limit(Domain::Geometry) },
        ]
    }

    /// The first limit that it passes.
    pub fn excess(self, budget: &Budget) -> Option<LimitUse> {
        self.against(budget).into_iter().find(LimitUse::is_over)
    }

    pub fn fits(self, budget: &Budget) -> bool {
        self.excess(budget).is_none()
    }

    /// What is left beside it: of the budget, for textures, and for geometry.
    pub fn rooms(self, budget: &Budget) -> [Bytes; 3] {
        self.against(budget).map(|it| it.limit - it.bytes)
    }

    /// What is left for `domain` beside it.
    pub fn room(self, domain: Domain, budget: &Budget) -> Bytes {
        let [device, textures, geometry] = self.rooms(budget);
        device.min(if domain == Domain::Textures { textures } else { geometry })
    }
}
