package audit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/whystuck/whystuck/internal/kube/message"
)

const at = "2026-01-01T12:00:00Z"

func plain(verb, path, user, more string) string {
	return fmt.Sprintf(`{"kind":"Event","apiVersion":"audit.k8s.io/v1","stage":"ResponseComplete","requestURI":"/api/v1/namespaces/shop/pods/%s","verb":%q,`+
		`"user":{"username":%q},"userAgent":"karpenter/1.5 (linux/amd64)","requestReceivedTimestamp":%q%s}`, path, verb, user, at, more)
}

// read returns each request as "pod sign actor user refuser".
func read(t *testing.T, text string) (steps []string, err error) {
	t.Helper()
	var l Log
	err = l.Read(t.Context(), "audit.log", strings.NewReader(text))
	for e := range l.Events {
		step, _ := message.Disruption(e.Reason, e.Message)
		steps = append(steps, strings.Join(strings.Fields(fmt.Sprintln(e.Namespace+"/"+e.InvolvedObject.Name, step.Sign, step.Actor, step.User, step.Refuser, step.RefuserName)), " "))
		if got := e.LastTimestamp.UTC().Format(time.RFC3339); got != at {
			t.Errorf("the time is %s", got)
		}
	}
	return steps, err
}

func TestEveryExportTellsTheSame(t *testing.T) {
	const denial = `admission webhook \"mover.test\" denied the request: later`
	entry := plain("create", "web-0/eviction", "robot", `,"responseStatus":{"code":400,"message":"`+denial+`"}`)
	quoted := strconv.Quote(entry)
	for name, text := range map[string]string{
		"the API server's own":      entry + "\n",
		"with Windows line ends":    entry + "\r\n",
		"twice, as exports overlap": entry + "\n" + entry + "\n",
		"one that is being written": entry + "\n" + entry[:150],
		"EKS log events":            "{\n  \"events\": [{\"timestamp\": 1767268800000, \"message\": " + quoted + "}]\n}\n",
		"EKS query results":         `{"results":[[{"field":"@timestamp","value":"2026-01-01 12:00:00.000"},{"field":"@message","value":` + quoted + `}]],"status":"Complete"}`,
		"AKS storage":               `{"category":"kube-audit","properties":{"log":` + quoted + `}}`,
		"AKS diagnostics":           "[\n{\"Category\":\"kube-audit\",\"log_s\":" + quoted + "}\n]\n",
		"AKS table": `[{"Stage":"ResponseComplete","Verb":"create","RequestUri":"/api/v1/namespaces/shop/pods/web-0/eviction","User":"{\"username\":\"robot\"}","UserAgent":"karpenter/1.5",` +
			`"RequestObject":"skipped-too-big-size-object","ResponseStatus":` + strconv.Quote(`{"code":400,"message":"`+denial+`"}`) + `,"RequestReceivedTime":"` + at + `"}]`,
		"GKE as JSON": "[\n  {\"protoPayload\": {\"methodName\": \"io.k8s.core.v1.pods.eviction.create\", \"resourceName\": \"core/v1/namespaces/shop/pods/web-0/eviction\",\n" +
			`  "authenticationInfo": {"principalEmail": "robot"}, "requestMetadata": {"callerSuppliedUserAgent": "karpenter/1.5"}, "status": {"code": 3, "message": "` + denial + `"}}, "timestamp": "` + at + "\"}\n]\n",
		"GKE as YAML": "---\ninsertId: a\nprotoPayload:\n  methodName: io.k8s.core.v1.pods.eviction.create\n  resourceName: core/v1/namespaces/shop/pods/web-0/eviction\n" +
			"  authenticationInfo: {principalEmail: robot}\n  requestMetadata: {callerSuppliedUserAgent: karpenter/1.5}\n  status: {code: 3, message: \"" + denial + "\"}\ntimestamp: '" + at + "'\n",
	} {
		got, err := read(t, text)
		if want := []string{"shop/web-0 refused Karpenter robot Webhook mover.test"}; err != nil || !slices.Equal(got, want) || !Recognises([]byte(text)) {
			t.Errorf("%s: recognised %v, got %q and %v", name, Recognises([]byte(text)), got, err)
		}
	}
}

func TestWhatCounts(t *testing.T) {
	for name, tt := range map[string][2]string{
		"an eviction":        {plain("create", "web-0/eviction", "robot", `,"responseStatus":{"code":201}`), "shop/web-0 removed Karpenter robot"},
		"a deletion":         {plain("delete", "web-0?gracePeriodSeconds=0", "robot", ""), "shop/web-0 deleted Karpenter robot"},
		"whom it stands for": {plain("delete", "web-0", "proxy", `,"impersonatedUser":{"username":"robot"}`), "shop/web-0 deleted Karpenter robot"},
		"a budget's refusal": {plain("create", "web-0/eviction", "robot", `,"responseStatus":{"code":429}`), "shop/web-0 refused Karpenter robot PodDisruptionBudget"},
		"a dry run":          {plain("create", "web-0/eviction?dryRun=All", "robot", ""), ""},
		"one in the body":    {plain("create", "web-0/eviction", "robot", `,"requestObject":{"deleteOptions":{"dryRun":["All"]}}`), ""},
		"a kubelet's":        {plain("delete", "web-0", "system:node:a", ""), ""},
		"a controller's":     {plain("delete", "web-0", "system:serviceaccount:kube-system:replicaset-controller", ""), ""},
		"a read":             {plain("get", "web-0", "robot", ""), ""},
		"an earlier stage":   {strings.Replace(plain("delete", "web-0", "robot", ""), "ResponseComplete", "RequestReceived", 1), ""},
	} {
		if got, err := read(t, tt[0]+"\n"); err != nil || strings.Join(got, "") != tt[1] {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, tt[1])
		}
	}
}

func TestADamagedEntryIsReported(t *testing.T) {
	entry := plain("delete", "web-0", "robot", "")
	if got, err := read(t, entry[:150]+"\n"+entry+"\n"); len(got) != 1 || err == nil {
		t.Errorf("want the whole entry and an error, got %q and %v", got, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(plain("create", "web-0/eviction", "robot", ""))
	f.Add("---\nprotoPayload:\n  methodName: x\n")
	f.Fuzz(func(t *testing.T, text string) {
		var l Log
		Recognises([]byte(text))
		_ = l.Read(t.Context(), "audit.log", strings.NewReader(text))
		for e := range l.Events {
			if e.InvolvedObject.Name == "" {
				t.Errorf("a request names no pod: %+v", e)
			}
		}
	})
}

func TestTimesAsQueryToolsWriteThem(t *testing.T) {
	for _, written := range []string{"2026-01-01 12:00:00.000", "2026-01-01 12:00:00 UTC", "2026-01-01T13:00:00+0100", "2026-01-01 14:00:00+02"} {
		if steps, err := read(t, strings.Replace(plain("create", "web-0/eviction", "robot", ""), at, written, 1)); err != nil || len(steps) != 1 {
			t.Errorf("%s: %v, %v", written, steps, err)
		}
	}
}

func TestOnlyHalfALastLineIsForgiven(t *testing.T) {
	entry := plain("create", "web-0/eviction", "robot", "")
	for last, forgiven := range map[string]bool{entry[:len(entry)-30]: true, plain("create", "web-0/eviction", "robot", ","): false} {
		if _, err := read(t, entry+"\n"+last); (err == nil) != forgiven {
			t.Errorf("%s: %v", last, err)
		}
	}
}
