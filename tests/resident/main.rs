//! Tests through the public API and the command, on a real adapter. Without one they fail.

mod bad_files;
mod bind_groups;
mod budget;
mod cameras;
mod command;
mod corpus;
mod demo_world;
mod examples;
mod fallbacks;
mod fences;
mod generated;
mod geometry;
mod host_memory;
mod identity;
mod layering;
mod loops;
mod models;
mod streaming;
mod support;
mod tables;
mod texture_settings;
mod textures;
