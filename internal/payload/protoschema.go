package payload

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ehs/ehs/failure/registry"
)

const rootFile = "(schema)"

var errNoMessage = errors.New("it names a message that the schema lacks")

type protoSchema struct {
	root protoreflect.FileDescriptor
	// entriesDeclared means that the text spells out its maps' entries, which then count as its messages.
	entriesDeclared bool
	// sorted are the root's messages at any depth, by their full names.
	sorted []protoreflect.MessageDescriptor
	// known are the messages of all files.
	known map[protoreflect.FullName]protoreflect.MessageDescriptor
}

func compileProtobuf(ctx context.Context, schema registry.Schema) (*protoSchema, error) {
	s := &protoSchema{known: map[protoreflect.FullName]protoreflect.MessageDescriptor{}}
	texts := map[string]string{}
	for _, imported := range append(schema.Imports(), registry.Reference{Name: rootFile, Schema: schema}) {
		texts[imported.Name] = imported.Text
	}
	standard := protocompile.WithStandardImports(protocompile.CompositeResolver{})
	resolve := func(name string) (protocompile.SearchResult, error) {
		if file, err := standard.FindFileByPath(name); err == nil {
			return file, nil
		}
		// An imported file that is missing is treated as empty, since it may hold nothing but options.
		file, entriesDeclared, err := parseProto(name, cmp.Or(texts[name], `syntax = "proto3"; `+implicitProtos[name]))
		if name == rootFile {
			s.entriesDeclared = entriesDeclared
		}
		return protocompile.SearchResult{Proto: file}, err
	}
	compiler := protocompile.Compiler{Resolver: protocompile.ResolverFunc(resolve), MaxParallelism: 1}
	files, err := compiler.Compile(ctx, rootFile)
	if err != nil {
		return nil, err
	}
	s.root, s.sorted = files[0], allMessages(files[0].Messages())
	slices.SortFunc(s.sorted, func(a, b protoreflect.MessageDescriptor) int { return cmp.Compare(a.FullName(), b.FullName()) })
	s.indexMessages(s.root, map[string]bool{})
	return s, nil
}

func (s *protoSchema) indexMessages(file protoreflect.FileDescriptor, seen map[string]bool) {
	if seen[file.Path()] {
		return
	}
	seen[file.Path()] = true
	for _, message := range allMessages(file.Messages()) {
		s.known[message.FullName()] = message
	}
	for i := range file.Imports().Len() {
		s.indexMessages(file.Imports().Get(i), seen)
	}
}

func allMessages(messages protoreflect.MessageDescriptors) (all []protoreflect.MessageDescriptor) {
	for i := range messages.Len() {
		all = append(append(all, messages.Get(i)), allMessages(messages.Get(i).Messages())...)
	}
	return all
}

// messageAt returns the message that an Any's URL names, or nil.
func (s *protoSchema) messageAt(url string) protoreflect.MessageDescriptor {
	return s.known[protoreflect.FullName(url[strings.LastIndexByte(url, '/')+1:])]
}

// choose returns the message that the frame names, or nil, and the message's bytes.
func (s *protoSchema) choose(f frame) (protoreflect.MessageDescriptor, []byte) {
	switch {
	case f.inHeader:
		indexes := f.indexes
		if len(indexes) == 0 {
			indexes = []byte{0}
		}
		message, _ := s.follow(indexes)
		return message, f.body
	case f.id.Framing != registry.Glue:
		return s.follow(f.body)
	}
	i, size := binary.Uvarint(f.body)
	if size <= 0 || i >= uint64(len(s.sorted)) {
		return nil, nil
	}
	return s.sorted[i], f.body[size:]
}

// follow reads Confluent's path of indexes: its length, then each step. An empty one means the first message.
func (s *protoSchema) follow(b []byte) (message protoreflect.MessageDescriptor, rest []byte) {
	r := avroReader{&writer{}, b} // the numbers are written as Avro's are
	length, messages := r.long(), s.root.Messages()
	if length == 0 && r.err == nil {
		return s.declared(messages, 0), r.rest
	}
	for range length {
		message = s.declared(messages, r.long())
		if message == nil || r.err != nil {
			return nil, nil
		}
		messages = message.Messages()
	}
	return message, r.rest
}

func (s *protoSchema) declared(messages protoreflect.MessageDescriptors, index int64) protoreflect.MessageDescriptor {
	for i := range messages.Len() {
		if message := messages.Get(i); s.entriesDeclared || !message.IsMapEntry() {
			if index == 0 {
				return message
			}
			index--
		}
	}
	return nil
}
