package artemis

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/Azure/go-amqp"
)

func transferFrame(handle byte, more bool, payload []byte) []byte {
	fields := []byte{0x52, handle, codeNull, codeNull, codeNull, codeNull, map[bool]byte{true: 0x41, false: 0x42}[more]}
	body := slices.Concat([]byte{2, 0, 0, 0, codeDescribed, 0x53, transferPerformative, codeList8, 8, 6}, fields, payload)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body)+4)), body...)
}

func tapOf(ctx context.Context, frames ...[]byte) *tap {
	socket, _ := net.Pipe()
	t := newTap(ctx, socket)
	t.in = bufio.NewReader(bytes.NewReader(slices.Concat(frames...)))
	return t
}

func number(n uint64) *amqp.Message { return amqp.NewMessage(binary.BigEndian.AppendUint64(nil, n)) }

func TestTheTapKeepsInterleavedMessagesApart(t *testing.T) {
	tap := tapOf(t.Context(), transferFrame(0, true, []byte("fir")), transferFrame(1, false, []byte("other")),
		transferFrame(0, false, []byte("st")))
	passed, err := io.ReadAll(tap)
	want := slices.Concat(transferFrame(0, true, nil), transferFrame(1, false, marshal(t, number(1))),
		transferFrame(0, false, marshal(t, number(2))))
	if err != nil || !bytes.Equal(passed, want) {
		t.Errorf("%v:\n got %x\nwant %x", err, passed, want)
	}
	if got := string(tap.take(number(2)).bytes) + " " + string(tap.take(number(1)).bytes); got != "first other" {
		t.Errorf("took %q", got)
	}
}

func TestTheTapForgetsAMessageThatBreaksOff(t *testing.T) {
	detach := bytes.Replace(transferFrame(0, false, nil), []byte{0x53, transferPerformative}, []byte{0x53, detachPerformative}, 1)
	abort := transferFrame(0, false, []byte{codeNull, codeNull, codeNull, 0x41})
	abort[frameHeaderSize+4], abort[frameHeaderSize+5] = 12, 10 // the list's size and count now include those four
	for _, end := range [][]byte{detach, abort} {
		tap := tapOf(t.Context(), transferFrame(0, true, []byte("half")), end, transferFrame(0, false, []byte("next")))
		_, err := io.ReadAll(tap)
		if got := tap.take(number(1)).bytes; err != nil || string(got) != "next" {
			t.Errorf("after %x: took %q, %v", end, got, err)
		}
	}
}

func TestTheTapReadsNoFurtherUntilMessagesAreStored(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, fitting = 512 << 10, prefetchBytes / (512 << 10)
		tap := tapOf(t.Context(), bytes.Repeat(transferFrame(0, false, make([]byte, size)), fitting+3))
		passed, ended := 0, false
		go func() {
			for _, err := tap.nextFrame(); err == nil; _, err = tap.nextFrame() {
				passed++
			}
			ended = true
		}()
		synctest.Wait()
		before := passed
		tap.release(tap.take(number(1)))
		synctest.Wait()
		if before != fitting || passed != fitting+1 {
			t.Errorf("%d passed, and then %d", before, passed)
		}
		_ = tap.Close()
		synctest.Wait()
		if !ended {
			t.Error("it still waits for room after Close")
		}
	})
}

func FuzzTap(f *testing.F) {
	f.Add(slices.Concat([]byte("AMQP\x00\x01\x00\x00\x00\x00\x00\x08\x02\x00\x00\x00"), transferFrame(0, false, []byte("a"))))
	f.Fuzz(func(t *testing.T, stream []byte) {
		passed, err := io.ReadAll(tapOf(t.Context(), stream))
		if !bytes.Contains(stream, []byte{transferPerformative}) && !bytes.HasPrefix(stream, passed) || errors.Is(err, context.Canceled) {
			t.Errorf("%x became %x, %v", stream, passed, err)
		}
	})
}
