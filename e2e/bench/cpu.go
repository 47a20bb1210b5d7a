package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// meter returns what says how much CPU time the instance and PostgreSQL have taken since, for each of the records.
// Other work on the machine changes that far less than it does a rate.
func (r *rig) meter(in *instance) func(records int) string {
	pids, _ := os.ReadFile(filepath.Join(r.dir, "postgres", "data", "postmaster.pid"))
	server, _, _ := strings.Cut(string(pids), "\n")
	own := strconv.Itoa(in.pid)
	ownBefore, serverBefore := cpuTime(own), cpuTime(server)
	return func(records int) string {
		each := func(took time.Duration) string { return number(float64(took.Microseconds()) / float64(records)) }
		return fmt.Sprintf("%s µs each in the instance, %s in PostgreSQL", each(cpuTime(own)-ownBefore), each(cpuTime(server)-serverBefore))
	}
}

// cpuTime includes the children of the process, both running and ended.
func cpuTime(pid string) (took time.Duration) {
	const tick = 10 * time.Millisecond
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	_, afterName, _ := strings.Cut(string(stat), ") ")
	if fields := strings.Fields(afterName); len(fields) > 14 {
		for _, field := range fields[11:15] {
			ticks, _ := strconv.Atoi(field)
			took += time.Duration(ticks) * tick
		}
	}
	children, _ := os.ReadFile("/proc/" + pid + "/task/" + pid + "/children")
	for child := range strings.FieldsSeq(string(children)) {
		took += cpuTime(child)
	}
	return took
}
