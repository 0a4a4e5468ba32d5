/* Preloaded into a test's server, so that syslog() goes to the socket that SYSLOG_SOCKET names. The C library knows only /dev/log. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static void
send_message(const char *format, va_list arguments)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	char		text[65536];
	int			length = sprintf(text, "<134>postgres[%d]: ", getpid());
	int			descriptor = socket(AF_UNIX, SOCK_DGRAM, 0);

	length += vsnprintf(text + length, sizeof text - length, format, arguments);
	snprintf(address.sun_path, sizeof address.sun_path, "%s", getenv("SYSLOG_SOCKET"));
	if (length < (int) sizeof text)
		sendto(descriptor, text, length, 0, (struct sockaddr *) &address, sizeof address);
	close(descriptor);
}

void
openlog(const char *name, int options, int facility)
{
}

void
syslog(int priority, const char *format, ...)
{
	va_list		arguments;

	va_start(arguments, format);
	send_message(format, arguments);
	va_end(arguments);
}

/* What a build with _FORTIFY_SOURCE calls instead. */
void
__syslog_chk(int priority, int flag, const char *format, ...)
{
	va_list		arguments;

	va_start(arguments, format);
	send_message(format, arguments);
	va_end(arguments);
}
