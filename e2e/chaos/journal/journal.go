// Package journal holds the logs that the fault suite's processes write for the checker.
// Like the checker, it imports no package of the product.
package journal

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"
	"path/filepath"
	"time"
)

// Position is where a record is.
type Position struct {
	Topic     string
	Partition int32
	Offset    int64
	// Generation counts how often the topic had been deleted before. A handler cannot know it.
	Generation int `json:",omitempty"`
}

func (p Position) String() string {
	return fmt.Sprintf("%s#%d/%d@%d", p.Topic, p.Generation, p.Partition, p.Offset)
}

// Record is a record on a topic, without the headers that the service adds.
type Record struct {
	Position
	Number   int
	Digest   uint64
	At       time.Time
	ResendID string
	// Destroyed means that its topic was deleted before its group had committed it.
	Destroyed bool
}

// Produced is a numbered message that Kafka has acknowledged. One on the error topic is no report.
type Produced struct {
	Position
	Number int
	Digest uint64
}

// Handled is a call of a service's handler.
type Handled struct {
	Position
	Digest uint64
	At     time.Time
	// Failure is the error's text, which no other call has. It is empty if the message was processed.
	Failure string
}

// TaskEvent is a request that reached the task server.
type TaskEvent struct {
	Type string
	Data struct{ TaskID, Scope, ErrorID, GroupID string }
}

// Fault is an injected fault.
type Fault struct {
	Name       string
	Start, End time.Time
}

// Restore has undone what the database did between Start and End.
type Restore struct {
	Start, End time.Time
	// ForgottenTasks are those that only the undone database knew.
	ForgottenTasks []string
}

// Reset has moved intake's group to an offset on each partition of the error topic.
type Reset struct {
	At time.Time
	To map[int32]int64
}

// Recreation is the deletion of a topic, whose Records were read at Start. It was gone at End.
type Recreation struct {
	Topic      string
	Start, End time.Time
}

// Private starts the value of each message that is to be erased.
const Private = "private matter "

// Erasure is a message that the service has confirmed as erased.
type Erasure struct {
	Number int
	At     time.Time
}

// Digest hashes a key, a value, and the keys and values of the headers. It tells null from empty.
func Digest(parts ...[]byte) uint64 {
	sum := fnv.New64a()
	for _, part := range parts {
		length := int64(len(part))
		if part == nil {
			length = -1
		}
		_, _ = sum.Write(binary.AppendVarint(nil, length))
		_, _ = sum.Write(part)
	}
	return sum.Sum64()
}

// Entry is a line of a journal.
type Entry interface {
	Produced | Handled | TaskEvent | Fault | Restore | Reset | Recreation | Record | Erasure
}

// Writer appends entries unbuffered, so that they outlive a SIGKILL. It is safe for concurrent use.
type Writer[E Entry] struct{ *os.File }

func pattern[E Entry]() string { return fmt.Sprintf("%T.*", *new(E)) }

// Create starts a new file in dir.
func Create[E Entry](dir string) (Writer[E], error) {
	file, err := os.CreateTemp(dir, pattern[E]())
	return Writer[E]{file}, err
}

// Add ends the process if it fails, since an incomplete journal would make the verdict wrong.
func (w Writer[E]) Add(entry E) {
	line, err := json.Marshal(entry)
	if err == nil {
		_, err = w.Write(append(line, '\n'))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot write a journal:", err)
		os.Exit(1)
	}
}

// Write puts the entries into a new file in dir.
func Write[E Entry](dir string, entries ...E) error {
	w, err := Create[E](dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		w.Add(entry)
	}
	return w.Close()
}

// Read visits the entries of every file in dir. It passes over a last line that a SIGKILL cut short.
func Read[E Entry](dir string, visit func(E)) error {
	names, err := filepath.Glob(filepath.Join(dir, pattern[E]()))
	for _, name := range names {
		err = errors.Join(err, readFile(name, visit))
	}
	return err
}

func readFile[E Entry](name string, visit func(E)) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		var entry E
		if err := errors.Join(err, json.Unmarshal(line, &entry)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		visit(entry)
	}
}
