package servers

import (
	"net"
	"sync"
	"time"
)

// Disturbance says how a Proxy disturbs its connections. The zero value passes everything on.
type Disturbance struct {
	// Delay is added to each read, in both directions.
	Delay time.Duration
	// Stall holds all data back until the next Set.
	Stall bool
	// Mute passes requests on and drops the answers, so that no client knows what was done.
	Mute bool
	// Cut breaks every connection, and each new one.
	Cut bool
}

// Proxy passes TCP connections on to a server.
type Proxy struct {
	Addr string

	listener net.Listener
	pumps    sync.WaitGroup

	mu          sync.Mutex
	changed     *sync.Cond
	disturbance Disturbance
	conns       map[net.Conn]bool
}

// StartProxy listens on a free loopback port.
func StartProxy(server string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{Addr: listener.Addr().String(), listener: listener, conns: map[net.Conn]bool{}}
	p.changed = sync.NewCond(&p.mu)
	p.pumps.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.pumps.Go(func() { p.serve(client, server) })
		}
	})
	return p, nil
}

// Set changes the disturbance. A connection that has lost answers is unusable, so the end of Mute closes them all.
func (p *Proxy) Set(disturbance Disturbance) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if disturbance.Cut || p.disturbance.Mute {
		for conn := range p.conns {
			_ = conn.Close()
		}
	}
	p.disturbance = disturbance
	p.changed.Broadcast()
}

// Close breaks every connection and stops listening.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Set(Disturbance{Cut: true})
	p.pumps.Wait()
}

func (p *Proxy) serve(client net.Conn, addr string) {
	defer p.drop(client)
	if !p.admit(client) {
		return
	}
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer p.drop(server)
	if p.admit(server) {
		p.pumps.Go(func() {
			defer p.drop(client)
			p.pump(client, server, true)
		})
		p.pump(server, client, false)
	}
}

func (p *Proxy) admit(conn net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[conn] = true
	return !p.disturbance.Cut
}

func (p *Proxy) drop(conn net.Conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, conn)
	_ = conn.Close()
}

func (p *Proxy) pump(to, from net.Conn, answers bool) {
	for piece := make([]byte, 128<<10); ; {
		n, err := from.Read(piece)
		if err != nil {
			return
		}
		p.mu.Lock()
		for p.disturbance.Stall {
			p.changed.Wait()
		}
		disturbance := p.disturbance
		p.mu.Unlock()
		time.Sleep(disturbance.Delay)
		if disturbance.Mute && answers {
			continue
		}
		if _, err := to.Write(piece[:n]); err != nil {
			return
		}
	}
}
