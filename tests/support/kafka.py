"""Apache Kafka from the official jars: one node in KRaft mode, on loopback."""

import base64
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support.certificates import loopback_certificate
from tests.support.requirements import free_port, missing

VERSION = "4.3.2"
USERNAME, PASSWORD = "goldtrace", "only-for-this-test"

_JARS = Path(__file__).parents[2] / ".cache" / f"kafka-{VERSION}"
_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>goldtrace</groupId><artifactId>broker</artifactId><version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""
_JVM = "-Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData"
_PROPERTIES = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller_port}
controller.listener.names=CONTROLLER
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
inter.broker.listener.name=PLAINTEXT
listeners=PLAINTEXT://{address},SASL_SSL://{secure_address},CONTROLLER://127.0.0.1:{controller_port}
advertised.listeners=PLAINTEXT://{address},SASL_SSL://{secure_address}
log.dirs={directory}/data
auto.create.topics.enable=false
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
# After a kill, the broker may register again once its old session has ended.
broker.session.timeout.ms=3000
broker.heartbeat.interval.ms=500
log.cleaner.backoff.ms=500
log.cleaner.dedupe.buffer.size=4000000
log.index.size.max.bytes=100000
ssl.keystore.type=PEM
ssl.keystore.location={directory}/keystore.pem
ssl.truststore.type=PEM
ssl.truststore.location={certificate}
listener.name.sasl_ssl.ssl.client.auth=required
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=\
org.apache.kafka.common.security.scram.ScramLoginModule required;
"""


class Broker:
    """`address` is open to all. `secure_address` wants TLS, `certificate` and a SCRAM login."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self.address = f"127.0.0.1:{free_port()}"
        self.secure_address = f"127.0.0.1:{free_port()}"
        self._properties = self.directory / "server.properties"
        self._output = self.directory / "broker.log"
        self._process = None

    def __enter__(self):
        _fetch_jars()
        self.directory.mkdir(parents=True, exist_ok=True)
        self.certificate, self.key = loopback_certificate(self.directory)
        keystore = self.key.read_text() + self.certificate.read_text()
        (self.directory / "keystore.pem").write_text(keystore)
        self._properties.write_text(_PROPERTIES.format(controller_port=free_port(), **vars(self)))
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        formatting = self._java(
            "kafka.tools.StorageTool",
            "format",
            f"--config={self._properties}",
            f"--cluster-id={cluster_id}",
            f"--add-scram=SCRAM-SHA-512=[name={USERNAME},password={PASSWORD}]",
        )
        if formatting.wait() != 0:
            raise RuntimeError(self._output.read_text()[-4000:])
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Returns once it serves. Does nothing if it runs already."""
        if self._process:
            return
        self._process = self._java("kafka.Kafka", self._properties)
        deadline = time.monotonic() + 180
        while "Kafka Server started" not in self._output.read_text():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"Kafka did not start:\n{self._output.read_text()[-4000:]}")
            time.sleep(0.1)

    def fresh_settings(self):
        """Keyword arguments for `Settings`, with topics that nothing else uses."""
        self.start()
        return {
            "kafka": self.address,
            "kafka_topic_prefix": f"test-{uuid.uuid4().hex[:8]}",
            "kafka_partitions": 2,
            "kafka_session_timeout": 3,
        }

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    @contextmanager
    def frozen(self):
        """Connections stay open and nothing is answered, as when a network drops packets."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def _java(self, *arguments):
        with self._output.open("w") as output:
            command = ["java", *_JVM.split(), "-cp", f"{_JARS}/*", *arguments]
            return subprocess.Popen(command, stdout=output, stderr=output, cwd=self.directory)


@pytest.fixture(scope="package")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("kafka")) as started:
        yield started


@pytest.fixture
def kafka_settings(broker):
    return broker.fresh_settings()


def _fetch_jars():
    if not shutil.which("java"):
        missing("Kafka tests need Java 17 or newer")
    _JARS.parent.mkdir(exist_ok=True)
    with FileLock(f"{_JARS}.lock"):
        if _JARS.exists():
            return
        if not shutil.which("mvn"):
            missing("Kafka tests need Maven to fetch the broker")
        with tempfile.TemporaryDirectory(dir=_JARS.parent) as work:
            Path(work, "pom.xml").write_text(_POM)
            command = "mvn --quiet --batch-mode dependency:copy-dependencies -DoutputDirectory=jars"
            subprocess.run(command.split(), cwd=work, check=True)
            Path(work, "jars").rename(_JARS)
