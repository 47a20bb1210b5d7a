package ui_test

import (
	"net/url"
	"testing"
)

func TestAnEditCanBeDownloadedBeforeItIsSent(t *testing.T) {
	t.Parallel()
	in, path := startWithError(t)
	got := visit(t, in.URL()+path+"/edit", url.Values{"value": {"new\r\ntext "}, "step": {"download"}})
	if got != "new\ntext " || in.Errors()[0].Edited != nil {
		t.Errorf("got %q, and the error is %+v", got, in.Errors()[0])
	}
}
