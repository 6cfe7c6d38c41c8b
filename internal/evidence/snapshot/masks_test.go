package snapshot

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestValuesAreMaskedAndNamesAreNot(t *testing.T) {
	set := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "api"}}
	set.Spec.Template.Spec.Containers = []corev1.Container{{
		Args:          []string{"--db-password", "canary-argument", "--mode", "read-only"},
		LivenessProbe: &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"mysqladmin", "ping", "-pcanary-probe"}}}},
		Env: []corev1.EnvVar{
			{Name: "apiToken", Value: "canary-variable"}, {Name: "DATABASE_URL", Value: "postgres://app:canary-url@pg-main:5432/orders"},
			{Name: "DB_HOST", Value: "postgres-primary"}, {Name: "CACHE", Value: "redis-master"}, {Name: "DB_USER", Value: "orders_rw"},
			{Name: "TLS_SECRET", Value: "web-tls-2026"}, {Name: "EXTRA", Value: "canary-unmarked"},
		},
	}}
	b := NewBuilder()
	b.Add(set, Provenance{})
	b.Add(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "orders-queue"}}, Provenance{})
	b.Add(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "app"}, Data: map[string]string{"app.yaml": "db:\n  password: canary-file\n"}}, Provenance{})
	b.Add(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "db"}, StringData: map[string]string{
		"host": "pg-replica", "username": "reporting", "a": "orders-queue", "b": "canary-secret",
	}}, Provenance{})
	s := b.Build()
	for _, value := range []string{"canary-argument", "canary-probe", "canary-variable", "canary-url", "canary-unmarked", "canary-file", "canary-secret", "Y2FuYXJ5LXNlY3JldA=="} {
		if got := s.MaskOutput("tried " + value); got != "tried ***" {
			t.Errorf("%s became %q", value, got)
		}
	}
	for _, text := range []string{
		"tried postgres-primary as orders_rw in read-only", "tried pg-main:5432/orders", "lookup redis-master: no such host", "dial redis-master:6379",
		"cannot load web-tls-2026", "tried pg-replica as reporting", "tried orders-queue",
	} {
		if got := s.MaskOutput(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}
