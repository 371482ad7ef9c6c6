/* Tells young sweeps of the data that the program gives to epoll. Signal handlers may call it. */
#pragma once

/* Call after making a system call; it ignores all but a successful epoll_ctl. */
void wrap_epoll_conclude(long number, const long arguments[6], long result);
