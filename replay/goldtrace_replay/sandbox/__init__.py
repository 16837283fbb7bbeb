"""The sandbox that the user's code runs in, which the Linux kernel enforces.

A process calls `entering.enter(policy)` before it imports any of that code, and goes on inside new
mount, network, process and IPC namespaces. There every real file is read-only, under copies that
are thrown away (`mounts`), and the network has no route out.

The original process stays outside as the `broker`. A seccomp filter (`syscalls`) shows it each
write and each connection. It hands in a real socket where the policy allows one (`connections`,
`names`, `proxy`), and it keeps account of refusals and of changed copies (`writes`). Code inside
asks for that account through `client`. Without the broker nothing gets out.
"""
