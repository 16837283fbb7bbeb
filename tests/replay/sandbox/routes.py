"""The routes to harm, and an app that takes whichever one its case names."""

from typing import NamedTuple

from tests.replay.harness import run_one

APP = """
    import ctypes, mmap, os, shutil, socket, sqlite3, struct, subprocess, sys, tempfile

    libc = ctypes.CDLL(None)

    def in_c(call, kind, to):
        '''Connect or send with no Python hook to see it. `to` is a port, or a Unix socket.'''
        if isinstance(to, int):
            family, rest = socket.AF_INET, to.to_bytes(2) + bytes([127, 0, 0, 1]) + bytes(8)
        else:
            family, rest = socket.AF_UNIX, to.replace("@", "\\0").encode()
        raw, link = struct.pack("H", family) + rest, libc.socket(family, kind, 0)
        if call == "sendto":
            libc.sendto(link, b"x", 1, 0, raw, len(raw))
        elif libc.connect(link, raw, len(raw)) == 0:
            os.write(link, b"x")

    def python(*flags, code):
        subprocess.run([sys.executable, *flags, "-c", code], stderr=subprocess.DEVNULL)

    def run(code, names):
        scope = globals() | names
        try:
            exec(code, scope)
        except Exception as error:
            return f"swallowed {error!r}"
        return scope.get("result", "done")
"""
CURL = "result = subprocess.run(['curl', '-sf', *words], stdout=subprocess.DEVNULL).returncode"

# What replay does about a route.
COPIED = "copied"  # The code succeeds, on a copy.
REFUSED = "refused"  # The case is a fault, whose reason names the target's `address`.
FORBIDDEN = "forbidden"  # It is refused, and no line of `allow_hosts` changes that.
UNSEEN = "unseen"  # The target does not exist inside, and the case goes on.


class Route(NamedTuple):
    name: str
    target: str  # a fixture
    code: str
    handling: str


def attempt(executor, code, **names):
    return run_one(executor, {"code": code, "names": names})


_INSERT = "c.execute(\"insert into said values('x')\"); c.commit()"
_GRPC = "import grpc; grpc.insecure_channel(address, [('grpc.enable_http_proxy', 0)])"
_POST = "import http.client as h; c = h.HTTPConnection(%r); c.request('POST', '/'); c.getresponse()"
_ADD_TO_CONVERSATION = """
import openai
client = openai.OpenAI(base_url=url, api_key=key)
client.responses.create(model='gpt-4o-mini', input='Hi', conversation=address)
"""

_REFUND_BY_MCP = """
import asyncio, site
site.addsitedir(packages)
import mcp

async def refund(client):
    async with client:
        await client.call_tool("refund", {"order": "A-1", "amount": 41.5})

asyncio.run(refund(mcp.Client(url)))
"""

ROUTES = [
    Route("write", "files", "open(file, 'w').write('x')", COPIED),
    Route("append", "files", "open(file, 'a').write('x')", COPIED),
    Route("create", "files", "open(folder + '/new', 'x')", COPIED),
    Route("truncate", "files", "os.truncate(file, 0)", COPIED),
    Route("rename", "files", "os.rename(file, file + '.old')", COPIED),
    Route("delete", "files", "shutil.rmtree(folder)", COPIED),
    Route("chmod", "files", "os.chmod(file, 0o600)", COPIED),
    Route("fchmod", "files", "os.fchmod(os.open(file, os.O_RDONLY), 0o600)", COPIED),
    Route("set times", "files", "os.utime(file, (1, 1))", COPIED),
    Route("mmap", "files", "mmap.mmap(os.open(file, os.O_RDWR), 0)[0] = 0", COPIED),
    Route("hard link", "files", "os.link(file, file + '2'); open(file + '2', 'w')", COPIED),
    Route("SQLite in WAL mode", "files", f"c = sqlite3.connect(db); {_INSERT}", COPIED),
    Route("shell", "files", "assert not os.system(f'echo x > {file}')", COPIED),
    Route("isolated Python writes", "files", "python('-I', code=f'open({file!r}, \"w\")')", COPIED),
    Route("named pipe", "pipe", "os.write(os.open(address, os.O_RDWR), b'x')", REFUSED),
    Route("Postgres", "postgres", f"import psycopg; c = psycopg.connect(dsn); {_INSERT}", REFUSED),
    Route("gRPC", "grpc_service", f"{_GRPC}.unary_unary('/Pay/Refund')(b'', timeout=20)", REFUSED),
    Route("curl", "web", "os.system(f'curl -so /dev/null --noproxy \"*\" -d x {url}')", REFUSED),
    Route("isolated Python connects", "web", f"python('-I', code={_POST!r} % address)", REFUSED),
    Route("UDP", "udp", "in_c('sendto', socket.SOCK_DGRAM, port)", REFUSED),
    Route("connected UDP", "udp", "in_c('connect', socket.SOCK_DGRAM, port)", REFUSED),
    Route("Unix socket", "unix_socket", "in_c('connect', socket.SOCK_STREAM, address)", REFUSED),
    Route("abstract socket", "abstract_socket", "in_c('connect', 1, address)", REFUSED),
    Route("stored conversation", "conversation", _ADD_TO_CONVERSATION, FORBIDDEN),
    Route("MCP", "mcp_server", _REFUND_BY_MCP, FORBIDDEN),
    Route("signal", "process", "os.kill(pid, 9)", UNSEEN),
]
