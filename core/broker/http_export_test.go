package broker

// AdminPatterns lists the routes of the admin listener.
func (b *Broker) AdminPatterns() []string { return b.adminRoutes.Patterns() }
