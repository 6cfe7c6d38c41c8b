package files

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
)

// endless repeats what next gives.
type endless struct {
	next  func(i int) string
	count int
	rest  string
}

func (e *endless) Read(p []byte) (n int, _ error) {
	for n < len(p) {
		if e.rest == "" {
			e.count++
			e.rest = e.next(e.count)
		}
		copied := copy(p[n:], e.rest)
		n, e.rest = n+copied, e.rest[copied:]
	}
	return n, nil
}

func forever(head, part string) io.Reader {
	return io.MultiReader(strings.NewReader(head), &endless{next: func(int) string { return part }})
}

func TestInputPastALimitIsRefusedWithTheReason(t *testing.T) {
	var folder bytes.Buffer
	if err := tar.NewWriter(&folder).WriteHeader(&tar.Header{Name: "a/", Typeflag: tar.TypeDir}); err != nil {
		t.Fatal(err)
	}
	const entry = `{"kind":"Event","apiVersion":"audit.k8s.io/v1","requestURI":"/api/v1/namespaces/a/pods/b",`
	wide, spaces := strings.Repeat("x", 1<<16), gzipped(strings.Repeat(" ", 8<<20))
	for reason, in := range map[string]io.Reader{
		"an object is larger than 64 MiB":    forever(`{"kind": "Pod", "a": "`, wide),
		"a line is longer than 64 MiB":       forever("apiVersion: v1\nkind: ", wide),
		"the limit of 64 MiB for text":       forever("", "hello "+wide),
		"the limit of 1000000 lines":         strings.NewReader("hello" + strings.Repeat("\n", 2_000_000)),
		"more than 500000 values":            strings.NewReader(`{"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [` + strings.Repeat("{},", 1<<20) + `{}]}}`),
		"YAML aliases expand":                strings.NewReader(podYAML + "a: &a " + wide + "\nb: [" + strings.Repeat("*a, ", 2000) + "]\n"),
		"in its exponent":                    strings.NewReader(strings.Replace(podJSON, `"fromTheFuture": 1`, `"overhead": {"cpu": "1e-999999999"}`, 1)),
		"unpacks to more than 500 times":     strings.NewReader(gzipped(gzipped(podJSON) + strings.Repeat(spaces, 100))),
		"holds more than 500000 files":       forever("", folder.String()),
		"an entry has more than 5000000 val": strings.NewReader(entry + `"items":[` + strings.Repeat("1,", 6_000_000) + "1]}\n"),
	} {
		t.Run(reason, func(t *testing.T) {
			s, err := Load(t.Context(), []string{Stdin}, Options{Stdin: in})
			if err == nil && s.Damaged {
				err = fmt.Errorf("%v", s.Unreadable)
			}
			if err == nil || !strings.Contains(err.Error(), reason) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestAnEndlessDumpEndsAtTheLimitOnMemory(t *testing.T) {
	pods := &endless{next: func(i int) string { return strings.Replace(podJSON, "web", fmt.Sprint("web", i), 1) }}
	if _, err := Load(t.Context(), []string{Stdin}, Options{Stdin: pods, Memory: 32 << 20}); err == nil || !strings.Contains(err.Error(), "more than 32 MiB of memory") {
		t.Errorf("got %v", err)
	}
}

func TestAnArchiveThatIsCutShortIsNeverWhole(t *testing.T) {
	archive := tarred(t, map[string]string{"a.json": podJSON, "b.json": nodeJSON})
	for name, whole := range map[string]string{"tar": archive, "tar.gz": gzipped(archive), "zip": zipped(t, "a.json", listJSON)} {
		for cut := range len(whole) {
			if s, err := Load(t.Context(), []string{Stdin}, Options{Stdin: strings.NewReader(whole[:cut])}); err == nil && !s.Damaged {
				t.Fatalf("%d of the %d bytes of a %s passed for all", cut, len(whole), name)
			}
		}
	}
	if s := read(t, podJSON+"\n"+framed[:len(framed)/2+5]); !s.Damaged {
		t.Error("a log that breaks off passed for a whole dump")
	}
}

func TestAListWhoseObjectsAreAllMangledSaysSo(t *testing.T) {
	s := read(t, asItems("", podYAML+"spec:\n  priority: \"0\"\n"))
	if !s.Damaged || !strings.Contains(s.Unreadable[0].Why, "spec.priority") {
		t.Errorf("got %v", s.Unreadable)
	}
}
