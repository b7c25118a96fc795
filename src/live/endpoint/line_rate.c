#include "live/endpoint/line_rate.h"

#include <net/if.h>
#include <stdalign.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/ethtool.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>

#include "base/diag.h"
#include "base/numbers.h"

#define UNKNOWN_RATE (10 * RW_GBPS) /* NCCL assumes the same. */

enum { DUMP_BYTES = 32 << 10 }; /* The most that the kernel puts in one datagram of a dump. */

static rw_rate driver_rate(int netlink, const char *interface) {
    struct ethtool_cmd link = {.cmd = ETHTOOL_GSET};
    struct ifreq request = {.ifr_data = (void *)&link};
    rw_append(request.ifr_name, sizeof request.ifr_name, "%s", interface);
    uint32_t mbps = ioctl(netlink, SIOCETHTOOL, &request) == 0 ? ethtool_cmd_speed(&link) : 0;
    return mbps && mbps != (uint32_t)SPEED_UNKNOWN ? mbps * RW_MBPS : UNKNOWN_RATE;
}

/* The attribute of that type in a list, if it has at least `size` bytes; otherwise NULL. */
static const struct rtattr *find_attribute(const struct rtattr *at, size_t bytes, unsigned type,
                                           size_t size) {
    for (long left = (long)bytes; RTA_OK(at, left); at = RTA_NEXT(at, left))
        if ((at->rta_type & (unsigned)NLA_TYPE_MASK) == type && RTA_PAYLOAD(at) >= size)
            return at;
    return NULL;
}

/* The rate of the queueing discipline that the message describes, if it is a tbf; otherwise 0. */
static rw_rate bucket_rate(const struct nlmsghdr *message) {
    const struct rtattr *all = TCA_RTA(NLMSG_DATA(message)),
                        *kind = find_attribute(all, TCA_PAYLOAD(message), TCA_KIND, sizeof "tbf"),
                        *options = find_attribute(all, TCA_PAYLOAD(message), TCA_OPTIONS, 0);
    if (!kind || !options || memcmp(RTA_DATA(kind), "tbf", sizeof "tbf") != 0)
        return 0;
    uint64_t bytes_a_second = 0;
    const struct rtattr *wide = find_attribute(RTA_DATA(options), RTA_PAYLOAD(options),
                                               TCA_TBF_RATE64, sizeof bytes_a_second),
                        *usual = find_attribute(RTA_DATA(options), RTA_PAYLOAD(options),
                                                TCA_TBF_PARMS, sizeof(struct tc_tbf_qopt));
    if (wide)
        memcpy(&bytes_a_second, RTA_DATA(wide), sizeof bytes_a_second);
    else if (usual)
        bytes_a_second = ((const struct tc_tbf_qopt *)RTA_DATA(usual))->rate.rate;
    return 8 * bytes_a_second;
}

/* 0 if the interface has no limit. The kernel makes each part of the dump as it is read, so this
 * never waits. */
static rw_rate shaped_rate(int netlink, const char *interface) {
    int index = (int)if_nametoindex(interface);
    struct {
        struct nlmsghdr header;
        struct tcmsg body;
    } request = {{sizeof request, RTM_GETQDISC, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
                 {.tcm_ifindex = index}};
    alignas(struct nlmsghdr) char dump[DUMP_BYTES];
    if (send(netlink, &request, sizeof request, 0) < 0)
        return 0;
    for (ssize_t left; (left = recv(netlink, dump, sizeof dump, MSG_DONTWAIT)) > 0;)
        for (const struct nlmsghdr *message = (const struct nlmsghdr *)dump;
             NLMSG_OK(message, left); message = NLMSG_NEXT(message, left)) {
            const struct tcmsg *queue = NLMSG_DATA(message);
            if (message->nlmsg_type == RTM_NEWQDISC && queue->tcm_ifindex == index &&
                queue->tcm_parent == TC_H_ROOT)
                return bucket_rate(message);
        }
    return 0;
}

rw_rate rw_line_rate_of(const char *interface) {
    int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (netlink < 0)
        return UNKNOWN_RATE;
    rw_rate rate = driver_rate(netlink, interface), limit = shaped_rate(netlink, interface);
    close(netlink);
    return limit ? RW_MIN(rate, limit) : rate;
}
