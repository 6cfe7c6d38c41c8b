package text

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/whystuck/whystuck/internal/source/files"
)

const crashingPod = "$ kubectl get pods\n" + podHeader + "web-0" + crashing + "\n"

func TestLogs(t *testing.T) {
	const retry = "level=warn msg=\"the database at db.shop.svc:5432 does not answer yet\"\n"
	for _, c := range []struct{ name, log, says, omits string }{
		{"a banner", "\n> web@1.0.0 start\n> node server.js\n\nError: Cannot find module 'express'\n", "says: Error: Cannot find module 'express'", ""},
		{"yarn prints a prompt", "yarn run v1.22.22\n$ node server.js\nError: listen EADDRINUSE\n", "says: Error: listen EADDRINUSE", ""},
		{"a comment is no prompt", "#\n# java.lang.OutOfMemoryError: Java heap space\n", "OutOfMemoryError", ""},
		{"a chain of exceptions", "KeyError: 'a'\n\nDuring handling of the above exception, another exception occurred:\n\nTraceback (most recent call last):\n  File \"a.py\", line 1\nRuntimeError: no config\n", "says: RuntimeError: no config", ""},
		{"headings", "APPLICATION FAILED TO START\n\nDescription:\n\nPort 8080 was already in use.\n", "Port 8080 was already in use", ""},
		{"it addresses its user", "starting\n\nerror: you must set DB_URL\n", "says: error: you must set DB_URL", ""},
		{"a prompt ends it", "starting\n\nBad magic number.\n$ kubectl version\n", "Bad magic number", ""},
		{"sentences before the failure", "Starting.\n\nChecksums are disabled.\n\ninitdb: error: /data exists but is not empty\n", "says: initdb: error: /data", ""},
		{"it says we", "Starting\n\nWe could not find your database: shop.\n\nTo resolve this error:\n", "could not find your database", ""},
		{"it says we before it fails", "Booting\n\nWe found no file, so the defaults apply.\n\nThank you for using this image!\n\nFATAL: wrong owner\n", "says: FATAL: wrong owner", ""},
		{"a warning is no failure", "WARN failed to load a plugin\n\nPlease note that usage data is collected.\n\nFATAL: no license\n", "says: FATAL: no license", ""},
		{"its last word is to its user", "Starting.\n\nYour license has expired.\n$ kubectl version\n", "Your license has expired", ""},
		{"only a person says I", "Starting\n\nI got this from the database.\n\nFATAL: too many clients\n", "Starting", "too many clients"},
		{"a note ends it", "panic: no config\n\nWe saw this error after the upgrade.\n\nerror: of something else\n", "says: panic: no config", "something else"},
		{"so does a plain sentence", "panic: no config\n\nRolled back at noon.\n", "says: panic: no config", "Rolled back"},
		{"and an introduction", "panic: no config\n\nFrom the database:\n\nFATAL: too many clients\n", "says: panic: no config", "too many clients"},
		{"repeated lines are no wraps", strings.Repeat(retry, 3) + "fatal: giving up\n", "says: fatal: giving up", ""},
		{"tags", "Error: expected <span>, <b> or <br> here\n", "Error: expected <span>, <b> or <br> here", ""},
		{"a tag at its start", "<p>Error 502</p>\n", "<p>Error 502</p>", ""},
		{"asterisks and backticks", "TypeError: f(**a, **b) lacks `c\\_d`\n", "TypeError: f(**a, **b) lacks `c\\_d`", ""},
		{"the end of a block is not its own", "Error: no <div></code></pre>\n", "Error: no <div>", "</pre>"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := reading{text: crashingPod + "$ kubectl logs web-0\n" + c.log, causes: []string{"CrashLoop"}, says: []string{c.says}}
			if c.omits != "" {
				r.omits = []string{c.omits}
			}
			r.check(t)
		})
	}
}

func TestTags(t *testing.T) {
	checkAll(t, []reading{
		{name: "in an event", causes: []string{"ReadinessFailing"}, says: []string{"no <span> in <div>"},
			text: podHeader + "web-0   0/1   Running   0   31m\n\n10s (x90 over 30m)   Warning   Unhealthy   pod/web-0   Readiness probe failed: no <span> in <div>\n"},
		{name: "of a web page", causes: []string{"CrashLoop"}, says: []string{"panic: no config"}, omits: []string{"<div>", "<span"},
			text: "<div>web-0   0/1   <span class=\"red\">CrashLoopBackOff</span>   9   31m</div>\n<div>$ kubectl logs web-0</div>\n<div>panic: no config</div>\n"},
	})
}

func TestALogInItsOwnFileIsListedOnlyIfItIsNotUsed(t *testing.T) {
	for pod, unread := range map[string]int{"web-0": 0, "other-0": 1} {
		folder := t.TempDir()
		paths := []string{filepath.Join(folder, "log.txt"), filepath.Join(folder, "pods.txt")}
		for i, content := range []string{"$ kubectl logs " + pod + "\npanic: no config\n", crashingPod} {
			if err := os.WriteFile(paths[i], []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		s, err := files.Load(t.Context(), paths, files.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if len(s.Unreadable) != unread {
			t.Errorf("with the log of %s it lists %v", pod, s.Unreadable)
		}
	}
}
