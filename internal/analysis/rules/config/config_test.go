package config_test

import (
	"strconv"
	"testing"

	. "github.com/whystuck/whystuck/internal/analysis/rules/ruletest"
)

func TestMissingReferences(t *testing.T) {
	const (
		noSecret = `secret "db-auth" not found`
		noKey    = "couldn't find key pasword in Secret shop/db-auth"
	)
	given := func(message string, others ...Part) []Part {
		pod := Pod("web", "20m").On("a").
			Container("env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: db-auth, key: pasword}}}], envFrom: [{configMapRef: {name: settings}}]").
			Started(`state: {waiting: {reason: CreateContainerConfigError, message: ` + strconv.Quote(message) + `}}`)
		return append(others, Node("a"), pod)
	}
	settings := Object("ConfigMap settings", "")
	missing := []string{"ConfigMissing Pod shop/web high confirmed"}
	Run(t, []Case{
		{Name: "a similar name", Given: given(noSecret, settings, Object("Secret db-atuh", "")), Want: missing,
			Says: []string{`Secret "db-auth" does not exist in namespace shop`, `Did you mean "db-atuh"?`}},
		{Name: "the same name in another namespace", Given: given(noSecret, settings, Object("Secret staging/db-auth", "")), Want: missing,
			Says: []string{"Namespace staging has one"}},
		{Name: "the kubelet reports only the first", Given: given(noSecret), Want: missing, Says: []string{`also lacks ConfigMap "settings"`}},
		{Name: "a similar key", Given: given(noKey, settings, Object("Secret db-auth", "data: {password: eA==}")), Want: missing,
			Says: []string{`has no key "pasword"`, "It has password"}},
		{Name: "the Secret has gone since the message", Given: given(noKey, settings), Want: missing,
			Says: []string{`Secret "db-auth" does not exist`}},
	})
}
