//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/rayguard/rayguard/tests/testenv"
)

// signInAs returns a script for the provider's page.
func signInAs(user string) string {
	return fmt.Sprintf(`{const form = document.forms[0]; form.login.value = %q; form.password.value = "any"; setTimeout(() => form.submit()); ""}`, user)
}

// inPage waits for a page in which the script runs.
func (s stage) inPage(tab context.Context, script string) {
	s.T.Helper()
	s.Eventually(func() error {
		_, err := evaluate(tab, "%s", script)
		return err
	})
}

func (s stage) pageShows(tab context.Context, pattern string) {
	s.T.Helper()
	s.Eventually(func() error {
		shown, err := evaluate(tab, `document.body.innerText`)
		return errors.Join(err, testenv.Expect(shown+" matches "+pattern, regexp.MustCompile(pattern).MatchString(shown), true))
	})
}
