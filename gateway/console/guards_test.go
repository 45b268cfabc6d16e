package console

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"topicgate/gateway"
)

// targets returns the path of each route with the method, if who may use it is among those given.
func targets(method string, who ...clearance) (paths []string) {
	for _, to := range routes {
		for _, pattern := range to.patterns() {
			if path, found := strings.CutPrefix(pattern, method+" "); found && slices.Contains(who, to.who) {
				paths = append(paths, strings.NewReplacer("{instance}", "orders", "{$}", "").Replace(path))
			}
		}
	}
	return paths
}

func (b *browser) csrf() string {
	_, values := b.get("/login").form()
	return values.Get("csrf")
}

func TestEveryPageNeedsALogin(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	b := s.browser(s.replica(true, nil))
	for _, path := range targets(http.MethodGet, viewers, admins) {
		equal(t, path, b.get(path).shows(http.StatusOK).lacks("orders").url.Path, "/login")
	}
	for _, path := range targets(http.MethodPost, viewers, admins) {
		equal(t, path, b.post(path, url.Values{"csrf": {b.csrf()}}).Header().Get("Location"), "/login")
	}
	b.post("/theme", nil).shows(http.StatusForbidden).lacks("orders")
}

func TestEveryPostNeedsItsBrowsersToken(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	b := s.local()
	own, others := b.csrf(), s.local().csrf()
	for _, path := range targets(http.MethodPost, anyone, viewers, admins) {
		b.post(path, nil).shows(http.StatusForbidden, "console-csrf")
		b.post(path, url.Values{"csrf": {others}}).shows(http.StatusForbidden, "console-csrf")
		b.post(path+"?csrf="+own, nil).shows(http.StatusForbidden, "console-csrf")
	}
	equal(t, "events", len(s.audited()), 0)
}

func TestOtherSitesAreRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	b := s.local()
	form := b.get(orders + "/topics/new")
	b.header.Set("Origin", "http://localhost:81")
	form.submit("name", "payments", "do", "save").shows(http.StatusForbidden, "admin-origin")
	equal(t, "topics", s.topicNames(), nil)
}

func TestViewerChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.addUser("vera", gateway.UserChange{Viewer: new(true)})
	b := s.browser(s.replica(true, nil))
	b.login("vera")
	equal(t, "posts open to viewers", targets(http.MethodPost, anyone, viewers), []string{"/login", "/logout", "/theme"})
	for _, path := range targets(http.MethodPost, admins) {
		b.post(path, url.Values{"csrf": {b.csrf()}}).shows(http.StatusForbidden, "read-only role")
	}
}

func TestLargeAndMalformedForms(t *testing.T) {
	t.Parallel()
	b := newSite(t).local()
	form := b.get(orders + "/topics/new")
	form.submit("description", strings.Repeat("x", maxFormBytes)).shows(http.StatusRequestEntityTooLarge, "larger than 1 MiB")
	b.send(http.MethodPost, orders+"/topics/new", "application/x-www-form-urlencoded", strings.NewReader("a=%zz")).shows(http.StatusBadRequest, "malformed")
	b.get(orders+"/topics/import").upload("big.csv", strings.Repeat("x", maxImportFormBytes)).shows(http.StatusRequestEntityTooLarge)
	b.get(orders+"/topics/delete").shows(http.StatusBadRequest, "Select from 1 to 50 topics")
}

func TestTheme(t *testing.T) {
	t.Parallel()
	b := newSite(t).local()
	for given, want := range map[string]string{"dark": "dark", "light": "light", hostile: "system"} {
		p := b.post("/theme", url.Values{"csrf": {b.csrf()}, "theme": {given}, "next": {"/users"}}).followed()
		theme, _ := attribute(elements(p.root, "html")[0], "data-theme")
		equal(t, "theme and page", theme+p.url.Path, want+"/users")
	}
}

func FuzzOwnPath(f *testing.F) {
	for _, seed := range []string{"/users?q=a", "//other.invalid", `/\other.invalid`, "https://other.invalid", "/\t/other.invalid", "/a/..//other.invalid", "javascript:1", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		// Browsers drop tabs and newlines, and take a backslash for a slash.
		read := strings.NewReplacer("\t", "", "\n", "", "\r", "", `\`, "/").Replace(ownPath(target))
		if !strings.HasPrefix(read, "/") || strings.HasPrefix(read, "//") {
			t.Fatalf("%q leads to %q", target, read)
		}
	})
}

// FuzzForms posts to each page that takes a form. Whatever is typed, the answer is no failure of the server's.
func FuzzForms(f *testing.F) {
	var pages []string
	for _, to := range routes {
		if _, path, posts := strings.Cut(to.pattern, "POST "); posts && to.who == admins {
			f.Add(uint8(len(pages)), "name=a", "name=abc&partitions=2&tags=a%3D1&user=ann&topic=abc&retention=3d&scope=team&topics=5")
			pages = append(pages, strings.Replace(path, instanceRoute, orders, 1))
		}
	}
	shared := newSite(f).local()
	token := shared.csrf()
	f.Fuzz(func(t *testing.T, page uint8, query, form string) {
		b, target := *shared, pages[int(page)%len(pages)]
		b.TB = t
		values, _ := url.ParseQuery(query)
		p := b.send(http.MethodPost, target+"?"+values.Encode(), "application/x-www-form-urlencoded", strings.NewReader("csrf="+url.QueryEscape(token)+"&"+form))
		if p.Code >= http.StatusInternalServerError {
			t.Fatalf("%s answers %d: %s", target, p.Code, textOf(p.root))
		}
	})
}
