"""The release gate: pure logic that asks a sampler for attempts and decides. See docs/gate.md."""
