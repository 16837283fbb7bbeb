"""The release gate: pure logic that asks a sampler for draws and decides. See docs/gate.md."""
