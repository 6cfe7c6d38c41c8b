package kube

import (
	"encoding/json"
	"strings"
	"testing"
)

func customWith(t *testing.T, status string) *Custom {
	t.Helper()
	object := &Custom{}
	if err := json.Unmarshal([]byte(`{"metadata": {"generation": 2}, "spec": {"a": 1}, "status": `+status+`}`), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestWhatACustomStatusKeeps(t *testing.T) {
	large := strings.Repeat("x", maxOthersBytes)
	for name, c := range map[string]struct{ status, kept string }{
		"the conventional fields": {
			`{"phase": "Failed", "reason": "R", "message": "m", "observedGeneration": 1, "replicas": 3}`,
			`{"message":"m","observedGeneration":1,"phase":"Failed","reason":"R","replicas":3}`,
		},
		"a condition with a bad time": {
			`{"conditions": [{"lastTransitionTime": "noon", "type": "Ready", "status": "False"}, 7]}`,
			`{"conditions":[{"type":"Ready","status":"False","lastTransitionTime":null,"reason":"","message":""}]}`,
		},
		"a conventional name for something else": {`{"phase": {"step": 2}}`, `{"phase":{"step":2}}`},
		"no object at all":                       {`"ok"`, `{}`},
		"credentials at any depth":               {`{"token": "t", "users": [{"name": "a", "password": "p"}]}`, `{"users":[{"name":"a"}]}`},
		"copies of a spec and of settings":       {`{"taskSpec": {"x": 1}, "helm": {"values": "a: b", "chart": "c"}}`, `{"helm":{"chart":"c"}}`},
		"a large field":                          {`{"history": "` + large + `", "step": 2}`, `{"step":2}`},
	} {
		kept, err := json.Marshal(customWith(t, c.status).Status)
		if err != nil || string(kept) != c.kept {
			t.Errorf("%s: got %s (%v), want %s", name, kept, err, c.kept)
		}
	}
}

func TestALongMessageIsMaskedBeforeItIsCut(t *testing.T) {
	message := strings.Repeat("a ", maxMessageBytes/2-20) + "password=canary-canary " + strings.Repeat("b ", 100)
	got := customWith(t, `{"message": "`+message+`"}`).Status.Message
	if len(got) > maxMessageBytes || strings.Contains(got, "canary") || !strings.HasSuffix(got, "…") {
		t.Errorf("got %d bytes: %s", len(got), got)
	}
}

func TestIsStale(t *testing.T) {
	for status, want := range map[string]bool{`{}`: false, `{"observedGeneration": 1}`: true, `{"observedGeneration": 2}`: false} {
		if got := customWith(t, status).IsStale(); got != want {
			t.Errorf("%s: got %v", status, got)
		}
	}
}
