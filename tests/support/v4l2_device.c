// An LD_PRELOAD library that emulates a YUYV camera at /dev/video250. It is unplugged after FRAME_COUNT frames.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/videodev2.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { BUFFER_COUNT = 4, BUFFER_STRIDE = 1 << 20, FRAME_COUNT = 40 };

static int device = -1, frame_index, is_queued[BUFFER_COUNT];
static struct v4l2_pix_format format = {.width = 640, .height = 480};
static struct v4l2_fract period = {1, 30};

int open64(const char *path, int flags, int mode) {
    if (strcmp(path, "/dev/video250"))
        return ((int (*)(const char *, int, int))dlsym(RTLD_NEXT, "open64"))(path, flags, mode);
    frame_index = 0;
    device = memfd_create("video250", 0);
    return ftruncate(device, BUFFER_COUNT * BUFFER_STRIDE) ? -1 : device;
}

int open(const char *path, int flags, int mode) __attribute__((alias("open64")));

static int dequeue_buffer(struct v4l2_buffer *buffer) {
    usleep(1000000 * period.numerator / period.denominator);
    for (buffer->index = 0; buffer->index < BUFFER_COUNT && !is_queued[buffer->index];)
        buffer->index++;
    if (buffer->index == BUFFER_COUNT || frame_index == FRAME_COUNT)
        return errno = ENODEV, -1;
    long microseconds = 1000000L * frame_index++ * period.numerator / period.denominator;
    buffer->timestamp = (struct timeval){1 + microseconds / 1000000, microseconds % 1000000};
    buffer->bytesused = 2 * format.width * format.height;
    is_queued[buffer->index] = 0;
    return 0;
}

int ioctl(int descriptor, unsigned long request, void *argument) {
    if (descriptor != device || _IOC_TYPE(request) != 'V')
        return ((int (*)(int, unsigned long, void *))dlsym(RTLD_NEXT, "ioctl"))(descriptor, request, argument);
    struct v4l2_buffer *buffer = argument;
    switch ((unsigned)request) {
    case VIDIOC_QUERYCAP:
        *(struct v4l2_capability *)argument =
            (struct v4l2_capability){.capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING};
        return 0;
    case VIDIOC_S_FMT:
        format = ((struct v4l2_format *)argument)->fmt.pix;
        // Fall through: a driver replies with the format that it supports.
    case VIDIOC_G_FMT:
        format.pixelformat = V4L2_PIX_FMT_YUYV;
        ((struct v4l2_format *)argument)->fmt.pix = format;
        return 0;
    case VIDIOC_S_PARM:
        period = ((struct v4l2_streamparm *)argument)->parm.capture.timeperframe;
        return 0;
    case VIDIOC_G_PARM:
        ((struct v4l2_streamparm *)argument)->parm.capture =
            (struct v4l2_captureparm){.capability = V4L2_CAP_TIMEPERFRAME, .timeperframe = period};
        return 0;
    case VIDIOC_REQBUFS:
        ((struct v4l2_requestbuffers *)argument)->count = BUFFER_COUNT;
        return 0;
    case VIDIOC_QUERYBUF:
        buffer->length = 2 * format.width * format.height;
        buffer->m.offset = buffer->index * BUFFER_STRIDE;
        return 0;
    case VIDIOC_QBUF:
        is_queued[buffer->index] = 1;
        return 0;
    case VIDIOC_DQBUF:
        return dequeue_buffer(buffer);
    case VIDIOC_G_INPUT:
        *(int *)argument = 0;
        return 0;
    case VIDIOC_S_INPUT:
    case VIDIOC_ENUMINPUT:
    case VIDIOC_STREAMON:
    case VIDIOC_STREAMOFF:
        return 0;
    }
    return errno = EINVAL, -1;
}
