from portkit.git.remote import prefetch as prefetch
