package snapshot

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/whystuck/whystuck/internal/api/finding"
	"github.com/whystuck/whystuck/internal/kube"
)

// again saves and restores a snapshot, and also returns what was saved.
func again(t *testing.T, s *Snapshot) (*Snapshot, string) {
	t.Helper()
	b, all := NewBuilder(), ""
	b.TakenAt(s.Taken)
	err := s.Records(func(r Record) error {
		text, _ := json.Marshal(r)
		var read Record
		if all += string(text) + "\n"; json.Unmarshal(text, &read) != nil {
			t.Fatalf("cannot read %s", text)
		}
		return b.Restore(read, func(text []byte, into kube.Object) error { return json.Unmarshal(text, into) })
	})
	if err != nil {
		t.Fatal(err)
	}
	return b.Build(), all
}

// unsaved are the fields of a snapshot that do not come back, each for a reason.
var unsaved = map[string]string{
	"Rejected": "only text has them", "origins": "only an overlay has them", "index": "it is derived",
	"hasInferences": "inferences are made again",
	"Saved":         "it is in the file's header", "masks": "they must never be written", "private": "they must never be written",
}

func TestEveryFieldIsSaved(t *testing.T) {
	b := NewBuilder()
	b.TakenAt(time.Date(2026, 1, 1, 10, 0, 0, 0, time.UTC))
	for _, r := range allResources {
		object := r.Blank()
		object.SetName("a")
		if c, ok := object.(*corev1.ReplicationController); ok {
			c.Spec.Template = &corev1.PodTemplateSpec{}
		}
		b.Add(object, Provenance{Unknown: Keys})
		b.Cover(r.Kind, "whole", Complete)
		b.Cover(r.Kind, "part", Listed)
		b.Lack(r.Kind, "shop", "b")
	}
	b.Add(&kube.Custom{Status: kube.CustomStatus{Phase: "Failed", Others: []byte(`{"replicas":2}`)}, TypeMeta: metav1.TypeMeta{APIVersion: "x.test/v1", Kind: "Gadget"}, ObjectMeta: metav1.ObjectMeta{Name: "g"}}, Provenance{Unknown: Spec})
	b.AddLog(Log{Namespace: "shop", Pod: "a", Container: "app", Previous: true, Lines: []string{"one", "two"}})
	need := Need{Kind: Logs, Namespace: "shop", Name: "a", Selector: "a=b", Keys: true, Container: "app", Previous: true, APIVersion: "v1", Type: "T", Status: true, Optional: true}
	for field, value := range reflect.ValueOf(need).Fields() {
		if value.IsZero() {
			t.Errorf("set Need.%s here", field.Name)
		}
	}
	b.Attempted(need, "forbidden")
	b.Unsupported(Unsupported{finding.Ref{Kind: "Gadget", Namespace: "shop", Name: "g"}, true, Health{1, "its condition Ready is False"}})
	b.Damaged("nodes", "no answer in time")
	before := b.Build()
	after, _ := again(t, before)

	byName := func(s *Snapshot) map[string]Provenance {
		named := map[string]Provenance{}
		for object, from := range s.provenance {
			named[RefOf(object).String()] = from
		}
		return named
	}
	if !reflect.DeepEqual(byName(before), byName(after)) {
		t.Errorf("the provenance is %v, and was %v", byName(after), byName(before))
	}
	for field, was := range reflect.ValueOf(before).Elem().Fields() {
		is := reflect.ValueOf(after).Elem().FieldByName(field.Name)
		open := func(v reflect.Value) any { return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Interface() }
		switch {
		case unsaved[field.Name] != "", field.Name == "provenance":
		case was.IsZero(), was.Kind() == reflect.Map && was.Len() == 0:
			t.Errorf("%s is new: save it in Records and fill it here, or say why it is unsaved", field.Name)
		case !reflect.DeepEqual(open(was), open(is)):
			t.Errorf("%s is %+v, and was %+v", field.Name, is, was)
		}
	}
}

func TestWhatIsSavedKeepsNoValueAndStaysReadable(t *testing.T) {
	const notFound = `MountVolume.SetUp failed for volume "v" : secret "orders-v2" not found`
	meta := metav1.ObjectMeta{Namespace: "shop", Name: "web"}
	env := []corev1.EnvVar{{Name: "PASSWORD", Value: "secret"}, {Name: "QUEUE", Value: "orders-v2"}, {Name: "TOKEN", Value: "canary-1"}}
	event := func(name, reason, text string) *corev1.Event {
		return &corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: "shop", Name: "web"}, Reason: reason, Message: text}
	}
	set := func(name, value string) *appsv1.ReplicaSet {
		set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: name}}
		set.Spec.Template.Spec.Containers = []corev1.Container{{Env: []corev1.EnvVar{{Name: "A", Value: value}}}}
		set.Spec.Template.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: `{"args": ["canary-9"]}`}
		return set
	}
	b := NewBuilder()
	b.NoteEveryValue()
	for _, object := range []kube.Object{
		&corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "app", Args: []string{"run-$(FROM_A_VAULT)", "canary-2"}, Env: env, WorkingDir: "/canary-1"}},
			Volumes:    []corev1.Volume{{VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "orders-v2"}}}},
		}},
		event("a", "FailedMount", notFound), event("b", "Failed", `exec: "run-canary-3": executable file not found in $PATH`), event("c", "Synced", "the password is now secret"),
		&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "share"}, MountOptions: []string{"password=canary-4"}, Parameters: map[string]string{"userKey_token": "canary-5", "url": "nfs://me:canary-6@host"}},
		set("a", "canary-7"), set("b", "canary-8"), set("c", "canary-7"),
	} {
		b.Add(object, Provenance{})
	}
	before := b.Build()
	after, text := again(t, before)
	value := func(s *Snapshot, name string) string {
		return s.ReplicaSets.Get("", name).Spec.Template.Spec.Containers[0].Env[0].Value
	}
	if strings.Contains(text, "canary") || strings.Contains(text, "now secret") || strings.Contains(text, value(before, "a")) || !strings.Contains(text, `exec: \"run-$(FROM_A_VAULT)\"`) {
		t.Errorf("it has a value or a digest of one:\n%s", text)
	}
	if got := after.events.Get("shop", "a").Message; got != notFound {
		t.Errorf("rules cannot read %q", got)
	}
	if value(after, "a") != value(after, "c") || value(after, "a") == value(after, "b") {
		t.Errorf("the revisions cannot be told apart:\n%s", text)
	}
	if before.Pods.Get("shop", "web").Spec.Containers[0].Args[1] != "canary-2" {
		t.Error("saving has changed the snapshot")
	}
}

func TestASavedStatusKeepsOnlyWhatDescribes(t *testing.T) {
	gadget := &kube.Custom{}
	err := json.Unmarshal([]byte(`{"kind": "Gadget", "metadata": {"name": "g"}, "status": {"message": "login with canary-1 refused",
		"size": 3, "dsn": "canary-2", "steps": [{"state": "Failed", "at": "2026-01-01T10:00:00Z", "lastError": "password=canary-3"}]}}`), gadget)
	if err != nil {
		t.Fatal(err)
	}
	b := NewBuilder()
	b.Add(gadget, Provenance{})
	b.Add(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db"}, StringData: map[string]string{"password": "canary-1"}}, Provenance{})
	_, text := again(t, b.Build())
	for _, kept := range []string{`"size":3`, `"state":"Failed"`, `"at":"2026-01-01T10:00:00Z"`, "refused"} {
		if !strings.Contains(text, kept) || strings.Contains(text, "canary") {
			t.Fatalf("want %s and no secret in:\n%s", kept, text)
		}
	}
}
