//! Tests through the public API and the command, on a real adapter. Without one they fail.

#![cfg_attr(not(all(feature = "cli", target_os = "linux")), allow(unused))]

#[cfg(not(feature = "wgpu-30"))]
extern crate wgpu_31 as wgpu;

mod animations;
mod atlases;
mod audio_streams;
mod audit;
mod back_ends;
mod bad_files;
mod bind_groups;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod browser;
mod budget;
mod cache;
mod cameras;
mod command;
#[cfg(target_os = "linux")]
mod confinement;
mod corpus;
mod demo_world;
mod dependencies;
mod device_loss;
mod diagnostics;
#[cfg(feature = "wgpu-30")]
#[cfg(target_os = "linux")]
mod drivers;
mod examples;
mod extensions;
mod failures;
mod fallbacks;
mod feedback;
#[cfg(target_os = "linux")]
mod fences;
mod frozen;
mod generated;
mod geometry;
mod healing;
mod host_memory;
mod http;
mod identity;
mod ids;
#[cfg(feature = "cli")]
mod inspector;
mod large_worlds;
mod leases;
mod levels_of_detail;
mod limits;
mod loaders;
mod loops;
mod manifests;
mod manual;
mod models;
mod odd_models;
mod other_types;
mod out_of_memory;
mod outputs;
mod packs;
mod page;
mod pictures;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod promises;
mod random_calls;
mod rare_images;
mod real_files;
mod regions;
mod reloads;
mod replay;
mod requests;
mod scopes;
mod shipping;
mod simulated_game;
#[cfg(target_os = "linux")]
mod soak;
mod solver;
mod sources;
mod streaming;
mod support;
mod tables;
mod texture_formats;
mod texture_settings;
mod textures;
mod threads;
mod tiles;
mod typed_files;
mod view_modes;
#[cfg(all(feature = "cli", target_os = "linux"))]
mod viewer;
mod visibility;
