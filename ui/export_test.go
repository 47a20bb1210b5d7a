package ui

// Routes returns the method and path of each route that needs a sign-in.
func Routes() (patterns []string) {
	for _, r := range routes() {
		patterns = append(patterns, r.method+" "+r.path)
	}
	return patterns
}
