package servers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
)

// DatabasePassword is the password of every user that NewDatabase makes.
const DatabasePassword = "pg-s3cr3t"

// Postgres is a PostgreSQL server.
type Postgres struct {
	Addr string

	bin, dir string
	settings []string
	owner    *syscall.Credential
	process  *Process
}

// StartPostgres starts a new server with its files in dir, which others must be able to reach. Settings are name=value.
func StartPostgres(dir string, settings ...string) (*Postgres, error) {
	bin, err := exec.Command("pg_config", "--bindir").Output()
	if err != nil {
		return nil, fmt.Errorf("install PostgreSQL, with pg_config on the PATH: %w", err)
	}
	addrs, err := FreeAddrs(1)
	if err != nil {
		return nil, err
	}
	p := &Postgres{Addr: addrs[0], bin: strings.TrimSpace(string(bin)), dir: dir, settings: settings}
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		owner, err := user.Lookup("postgres")
		if err != nil {
			return nil, err
		}
		uid, _ := strconv.Atoi(owner.Uid)
		gid, _ := strconv.Atoi(owner.Gid)
		p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
		if err := os.Chown(dir, uid, gid); err != nil {
			return nil, err
		}
	}
	initdb := p.command(filepath.Join(p.bin, "initdb"), "-D", "data", "-U", "postgres", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync")
	if err := run(initdb); err != nil {
		return nil, err
	}
	access := "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
	return p, errors.Join(os.WriteFile(filepath.Join(dir, "data", "pg_hba.conf"), []byte(access), 0o600), p.Start())
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Credential: p.owner}
	return cmd
}

// Start starts the server again after Crash or Kill.
func (p *Postgres) Start() (err error) {
	host, port, _ := net.SplitHostPort(p.Addr)
	server := p.command(filepath.Join(p.bin, "postgres"), "-D", "data", "-h", host, "-p", port, "-k", "", "-c", "max_connections=500")
	for _, setting := range p.settings {
		server.Args = append(server.Args, "-c", setting)
	}
	p.process, err = Start(server, filepath.Join(p.dir, "postgres.log"), func() error { return p.Exec("postgres", "SELECT 1") })
	return err
}

// Crash stops the server without a checkpoint.
func (p *Postgres) Crash() { p.process.Stop(syscall.SIGQUIT) }

// Kill ends the server and its children with SIGKILL. Only Start frees their shared memory.
func (p *Postgres) Kill() {
	// While it is stopped it starts no child and reaps none, so their ids stay theirs.
	p.process.Signal(syscall.SIGSTOP)
	children, _ := os.ReadFile(fmt.Sprintf("/proc/%[1]d/task/%[1]d/children", p.process.cmd.Process.Pid))
	for child := range strings.FieldsSeq(string(children)) {
		if pid, err := strconv.Atoi(child); err == nil {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	p.process.Stop(syscall.SIGKILL)
}

// Exec runs statements as the superuser.
func (p *Postgres) Exec(database string, statements ...string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, fmt.Sprintf("postgres://postgres@%s/%s", p.Addr, database))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// NewDatabase makes a database and its owner, who is no superuser, and returns their common name and a URL.
func (p *Postgres) NewDatabase() (name, url string, err error) {
	name = "db" + uuid.NewString()[:8]
	err = p.Exec("postgres", fmt.Sprintf("CREATE USER %s PASSWORD '%s'", name, DatabasePassword),
		fmt.Sprintf("CREATE DATABASE %[1]s OWNER %[1]s", name))
	return name, fmt.Sprintf("postgres://%[1]s:%[2]s@%[3]s/%[1]s", name, DatabasePassword, p.Addr), err
}

const bouncerSettings = `[databases]
%[1]s = host=%[2]s port=%[3]s user=%[1]s password=%[4]s
[pgbouncer]
listen_addr = %[2]s
listen_port = %[5]s
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
`

// StartPgBouncer puts PgBouncer, in transaction mode, before a database of NewDatabase, and returns the URL through it.
func (p *Postgres) StartPgBouncer(name string) (url string, bouncer *Process, err error) {
	addrs, err := FreeAddrs(1)
	if err != nil {
		return "", nil, err
	}
	host, port, _ := net.SplitHostPort(p.Addr)
	_, ownPort, _ := net.SplitHostPort(addrs[0])
	settings := fmt.Sprintf(bouncerSettings, name, host, port, DatabasePassword, ownPort)
	file := filepath.Join(p.dir, name+".ini")
	if err := os.WriteFile(file, []byte(settings), 0o644); err != nil {
		return "", nil, err
	}
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = "/usr/sbin/pgbouncer" // Debian's place, which only root has on the PATH
	}
	url = fmt.Sprintf("postgres://%[1]s@%[2]s/%[1]s", name, addrs[0])
	bouncer, err = Start(p.command(program, file), file+".log", func() error {
		conn, err := pgx.Connect(context.Background(), url)
		if err != nil {
			return err
		}
		return conn.Close(context.Background())
	})
	return url, bouncer, err
}
