package servers

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

// Cluster is three Apache Kafka nodes. A node's index is its id.
type Cluster [3]*Node

// Node is a broker and controller of a Cluster.
type Node struct {
	// Addr reaches it directly. A client that starts at one of the Routes stays on that route to every node.
	Addr   string
	Routes [2]*Proxy

	libs, dir string
	process   *Process
}

const nodeSettings = `process.roles=broker,controller
node.id=%[1]d
controller.quorum.voters=%[2]s
controller.listener.names=CONTROLLER
inter.broker.listener.name=DIRECT
listeners=CONTROLLER://%[3]s,DIRECT://%[4]s,FIRST://%[5]s,SECOND://%[6]s
advertised.listeners=DIRECT://%[4]s,FIRST://%[7]s,SECOND://%[8]s
listener.security.protocol.map=CONTROLLER:PLAINTEXT,DIRECT:PLAINTEXT,FIRST:PLAINTEXT,SECOND:PLAINTEXT
log.dirs=%[9]s/data
min.insync.replicas=2
auto.create.topics.enable=false
offsets.topic.num.partitions=3
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=2097152
num.network.threads=1
num.io.threads=2
# A node that was killed checks its last segments, and soon leads again.
log.segment.bytes=4194304
leader.imbalance.check.interval.seconds=10
# Failover takes about 3 seconds, in place of 10.
broker.heartbeat.interval.ms=300
broker.session.timeout.ms=3000
controller.quorum.fetch.timeout.ms=1500
controller.quorum.election.timeout.ms=500
`

// StartCluster starts the nodes from the jars in libs, with their files in dir. Stop the Cluster even after an error.
func StartCluster(libs, dir string) (c Cluster, err error) {
	if _, err := os.Stat(libs); err != nil {
		return c, fmt.Errorf(`run "make e2e", which fetches Kafka: %w`, err)
	}
	addrs, err := FreeAddrs(4 * len(c))
	if err != nil {
		return c, err
	}
	var voters []string
	for id := range c {
		voters = append(voters, fmt.Sprintf("%d@%s", id, addrs[4*id]))
	}
	var problems [len(c)]error
	var starts sync.WaitGroup
	for id := range c {
		c[id] = &Node{Addr: addrs[4*id+1], libs: libs + "/*", dir: filepath.Join(dir, fmt.Sprint("kafka", id))}
		starts.Go(func() { problems[id] = c[id].create(id, strings.Join(voters, ","), addrs[4*id:]) })
	}
	starts.Wait()
	return c, errors.Join(problems[:]...)
}

func (n *Node) create(id int, voters string, addrs []string) (err error) {
	for i := range n.Routes {
		n.Routes[i], err = StartProxy(addrs[2+i])
		if err != nil {
			return err
		}
	}
	settings := fmt.Appendf(nil, nodeSettings, id, voters, addrs[0], addrs[1], addrs[2], addrs[3], n.Routes[0].Addr,
		n.Routes[1].Addr, n.dir)
	if err := errors.Join(os.Mkdir(n.dir, 0o700), os.WriteFile(n.settings(), settings, 0o600)); err != nil {
		return err
	}
	if err := run(Java(n.libs, "kafka.tools.StorageTool", "format", "-t", "AAAAAAAAAAAAAAAAAAAAAQ", "-c", n.settings())); err != nil {
		return err
	}
	return n.Start()
}

func (n *Node) settings() string { return filepath.Join(n.dir, "server.properties") }

// Start starts the node again after Kill, and returns once it listens.
func (n *Node) Start() (err error) {
	n.process, err = Start(Java(n.libs, "kafka.Kafka", n.settings()), filepath.Join(n.dir, "kafka.log"), func() error {
		conn, err := net.Dial("tcp", n.Addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return err
}

// Kill ends the node with SIGKILL.
func (n *Node) Kill() { n.process.Stop(syscall.SIGKILL) }

// Addrs returns the direct addresses.
func (c Cluster) Addrs() []string { return []string{c[0].Addr, c[1].Addr, c[2].Addr} }

// Route returns each node's proxy on one of the two routes.
func (c Cluster) Route(i int) []*Proxy {
	return []*Proxy{c[0].Routes[i], c[1].Routes[i], c[2].Routes[i]}
}

// Stop kills the nodes and closes their proxies.
func (c Cluster) Stop() {
	for _, n := range c {
		if n == nil {
			continue
		}
		n.Kill()
		for _, proxy := range n.Routes {
			if proxy != nil {
				proxy.Close()
			}
		}
	}
}
